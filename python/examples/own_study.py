"""Does a step that falls linearly to 0 match averaging, when the eigenvalues fall exponentially?

Stop it at any time: run again, it carries on from its checkpoint.
"""

import matplotlib.pyplot as plt
import numpy as np

from kernstream import lab

j = np.arange(1, 41)
problem = {"eigenvalues": np.exp(-(j - 1) / 3), "coefficients": np.exp(-j / 4), "title": "own"}
cases = [
    lab.case("curves", step=0.15, label="constant", **problem),
    lab.case("curves", step=0.15, average="tail=0.5", label="tail average", **problem),
    lab.case("curves", steps=lambda n: np.linspace(0.15, 0, n), label="linear decay", **problem),
]
study = lab.Study(cases, samples=100_000, replicates=32, exact_samples=0)
report = study.run(resume="own_study.checkpoint", progress=True)

figure, axes = plt.subplots(figsize=(4.5, 3.2), layout="constrained")
for found in report["cases"]:
    n = [at["samples"] for at in found["simulated"]]
    mean = [at["error"] for at in found["simulated"]]
    spread = [2 * at["standard_error"] for at in found["simulated"]]
    exact = [at["bias"] + at["variance"] for at in found["exact"]]
    (line,) = axes.loglog(n, exact, label=f"{found['label']}, e = {found['exact_exponent']:z.2f}")
    axes.errorbar(n, mean, spread, fmt="o", markersize=3, color=line.get_color())
axes.set(xlabel="samples $n$", ylabel="excess risk")
axes.spines[["top", "right"]].set_visible(False)
axes.legend(frameon=False)
figure.savefig("own_study.pdf")
