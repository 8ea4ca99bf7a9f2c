"""The compute-optimal scaling law of SGD on a sketched linear model."""

import matplotlib.pyplot as plt
import numpy as np

from kernstream import lab

sizes = [16, 32, 64, 128, 256, 512]
law = {"eigenvalues": "j^-1.5", "coefficients": "sqrt(sigma)", "steps": "0.3 * (1 - t/T)"}
cases = [lab.case(f"linear,sketch={M},noise=0.5", **law) for M in sizes]
report = lab.Study(cases, samples=300_000, exact_samples=0, replicates=0).run()

figure, axes = plt.subplots(figsize=(4.5, 3.2), layout="constrained")
compute, errors = np.geomspace(1e4, 3e6, 40), []
for M, found in zip(sizes, report["cases"], strict=True):
    x, y = np.array([(M * at["samples"], at["bias"] + at["variance"]) for at in found["exact"]]).T
    axes.loglog(x, y, label=f"M = {M}")
    errors.append(np.interp(np.log(compute), np.log(x), np.log(y), left=np.inf))
envelope = np.min(errors, axis=0)
exponent = -np.polyfit(np.log(compute), envelope, 1)[0]
axes.loglog(compute, np.exp(envelope), "k--", label=f"envelope, e = {exponent:.2f}")
axes.set(xlabel="compute: samples \N{MULTIPLICATION SIGN} M", ylabel="excess risk")
axes.legend(frameon=False, fontsize="small")
figure.savefig("scaling_law.svg")
print(f"the least error falls as compute^-{exponent:.2f}")
