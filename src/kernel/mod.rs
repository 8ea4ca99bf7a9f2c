//! The kernels: each one's literal formula, and its SIMD and WGSL forms.
//!
//! The fast engines compute a kernel as a *profile* of one *measure* of two scaled inputs. To add a
//! kernel, add a [`Family`] and list it in `BUILT_IN`, follow the compiler through this file, and write
//! its profile in `shaders/kernels/`.

mod written;

use std::{
    borrow::Cow,
    f64::consts::{LN_2, LOG2_E, PI},
    fmt,
    sync::Arc,
};

use pulp::Simd;
use serde::{Deserialize, Serialize};

use self::written::Written;
use crate::{
    Error, Result,
    error::positive,
    simd::{Real, Tile, Vector, half_powers, map_tile, unroll},
};

/// A positive-definite kernel K(x, z), with an amplitude and, where it has one, a length scale.
///
/// Below, r = ‖x − z‖₂ / length scale.
///
/// ```
/// let kernel = kernstream::Kernel::gaussian(2.0)?.with_amplitude(3.0)?;
/// assert_eq!(kernel.evaluate(&[0.0], &[2.0]), 3.0 * (-0.5_f64).exp());
/// # Ok::<(), kernstream::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "StoredKernel")]
pub struct Kernel {
    family: Family,
    length_scale: f64,
    amplitude: f64,
}

#[derive(Clone, Debug, PartialEq)]
enum Family {
    Gaussian,
    Laplace,
    Matern32,
    Matern52,
    Linear,
    Brownian,
    Spline1,
    Spline2,
    Written(Arc<Written>),
    Custom(Arc<Custom>),
}

static BUILT_IN: [Family; 8] = [
    Family::Gaussian,
    Family::Laplace,
    Family::Matern32,
    Family::Matern52,
    Family::Linear,
    Family::Brownian,
    Family::Spline1,
    Family::Spline2,
];

/// What a kernel needs to know about two inputs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Measure {
    /// ‖x − z‖², with both inputs in units of `length scale / stretch`.
    SquaredDistance { stretch: f64 },
    /// x·z.
    Dot,
    /// min(x, z), for one input that is not negative.
    Minimum,
    /// |x − z|, for one input that is taken modulo 1.
    Gap,
}

impl Family {
    fn name(&self) -> &str {
        match self {
            Self::Gaussian => "gaussian",
            Self::Laplace => "laplace",
            Self::Matern32 => "matern32",
            Self::Matern52 => "matern52",
            Self::Linear => "linear",
            Self::Brownian => "brownian",
            Self::Spline1 => "spline1",
            Self::Spline2 => "spline2",
            Self::Written(written) => &written.text,
            Self::Custom(custom) => &custom.name,
        }
    }

    /// The stretches turn each exponential into a bare power of two.
    fn measure(&self) -> Measure {
        let radial = |stretch| Measure::SquaredDistance { stretch };
        match self {
            Self::Gaussian => radial((LOG2_E / 2.0).sqrt()),
            Self::Laplace => radial(LOG2_E),
            Self::Matern32 => radial(3f64.sqrt() * LOG2_E),
            Self::Matern52 => radial(5f64.sqrt() * LOG2_E),
            Self::Linear => Measure::Dot,
            Self::Brownian => Measure::Minimum,
            Self::Spline1 | Self::Spline2 => Measure::Gap,
            Self::Written(written) => written.measure(),
            Self::Custom(custom) => custom.measure,
        }
    }
}

impl Kernel {
    /// exp(−r²/2).
    pub fn gaussian(length_scale: f64) -> Result<Self> {
        Self::scaled(Family::Gaussian, length_scale)
    }

    /// exp(−r).
    pub fn laplace(length_scale: f64) -> Result<Self> {
        Self::scaled(Family::Laplace, length_scale)
    }

    /// (1 + √3 r) exp(−√3 r).
    pub fn matern32(length_scale: f64) -> Result<Self> {
        Self::scaled(Family::Matern32, length_scale)
    }

    /// (1 + √5 r + 5r²/3) exp(−√5 r).
    pub fn matern52(length_scale: f64) -> Result<Self> {
        Self::scaled(Family::Matern52, length_scale)
    }

    /// x·z.
    pub fn linear() -> Self {
        Self::plain(Family::Linear)
    }

    /// min(x, z), on one input x ≥ 0.
    pub fn brownian() -> Self {
        Self::plain(Family::Brownian)
    }

    /// The periodic spline Σ 2j⁻² cos 2πj(x − z), on one input of period 1.
    pub fn spline1() -> Self {
        Self::plain(Family::Spline1)
    }

    /// The periodic spline Σ 2j⁻⁴ cos 2πj(x − z), on one input of period 1.
    pub fn spline2() -> Self {
        Self::plain(Family::Spline2)
    }

    /// The built-in kernel with this name, or one that is written out. A length scale defaults to
    /// 1, and is refused by a kernel that has none.
    ///
    /// A formula is in one of `r`, `dot` (x·z) and `gap` (the distance between two numbers round a
    /// circle of length 1). It may use `+ - * / ^`, `pi`, `abs`, `floor`, `sqrt`, `exp`, `log`,
    /// `sin`, `cos`, `min` and `max`. `fourier:σ0,σ1,…` is the periodic kernel with those
    /// eigenvalues, σ0 + Σ 2σj cos 2πj(x − z), for up to 128 frequencies. Both run on every engine
    /// and are saved with a model.
    ///
    /// ```
    /// let cauchy = kernstream::Kernel::named("1 / (1 + r^2)", Some(2.0))?;
    /// assert_eq!(cauchy.evaluate(&[0.0], &[2.0]), 0.5);
    /// # Ok::<(), kernstream::Error>(())
    /// ```
    pub fn named(name: &str, length_scale: Option<f64>) -> Result<Self> {
        let kernel = match BUILT_IN.iter().find(|family| family.name().eq_ignore_ascii_case(name)) {
            Some(family) => Self::plain(family.clone()),
            None if Written::is_meant(name) => {
                Self::plain(Family::Written(Written::parse(name.trim())?.into()))
            }
            None => {
                let names = Self::names().collect::<Vec<_>>().join(", ");
                let problem = format!("must be one of {names}, or a formula, not {name:?}");
                return Err(Error::setting("kernel", problem));
            }
        };
        match length_scale {
            None => Ok(kernel),
            Some(length) if kernel.length_scale().is_some() => Self::scaled(kernel.family, length),
            Some(_) => Err(Error::setting("length_scale", format!("the {name} kernel has none"))),
        }
    }

    /// The names of the built-in kernels.
    pub fn names() -> impl Iterator<Item = &'static str> {
        BUILT_IN.iter().map(Family::name)
    }

    /// A kernel of your own that is a function of `s` = r².
    ///
    /// `wgsl` is the body of the WGSL function `fn(s: real) -> real` that does what `profile` does;
    /// `real` is `f32` or `f64`. [`cross_check`](crate::cross_check) holds the two against each
    /// other. The kernel is code, so its models cannot be saved to a file: keep their support and
    /// coefficients, and rebuild them with [`Model::new`](crate::Model::new).
    pub fn custom_radial(
        name: &str,
        length_scale: f64,
        profile: impl Fn(f64) -> f64 + Send + Sync + 'static,
        wgsl: &str,
    ) -> Result<Self> {
        let measure = Measure::SquaredDistance { stretch: 1.0 };
        Self::scaled(Custom::family(name, measure, profile, wgsl), length_scale)
    }

    /// A kernel of your own that is a function of `s` = x·z. See [`Kernel::custom_radial`].
    pub fn custom_dot(
        name: &str,
        profile: impl Fn(f64) -> f64 + Send + Sync + 'static,
        wgsl: &str,
    ) -> Self {
        Self::plain(Custom::family(name, Measure::Dot, profile, wgsl))
    }

    /// The same kernel with this constant factor, in place of 1.
    pub fn with_amplitude(self, amplitude: f64) -> Result<Self> {
        Ok(Self { amplitude: positive("amplitude", amplitude)?, ..self })
    }

    /// The name that [`Kernel::named`] and the command use.
    pub fn name(&self) -> &str {
        self.family.name()
    }

    /// The length scale, for a kernel that is a function of distance.
    pub fn length_scale(&self) -> Option<f64> {
        matches!(self.measure(), Measure::SquaredDistance { .. }).then_some(self.length_scale)
    }

    /// The constant factor.
    pub fn amplitude(&self) -> f64 {
        self.amplitude
    }

    /// K(x, z), literally and in `f64`. It is NaN if the inputs are empty or differ in length.
    pub fn evaluate(&self, x: &[f64], z: &[f64]) -> f64 {
        if x.is_empty() || x.len() != z.len() {
            return f64::NAN;
        }
        let r2 = || {
            let distance2: f64 = x.iter().zip(z).map(|(x, z)| (x - z).powi(2)).sum();
            distance2 / self.length_scale / self.length_scale
        };
        let dot = || x.iter().zip(z).map(|(x, z)| x * z).sum();
        let phase = || (x[0] - z[0]).rem_euclid(1.0);
        let value = match &self.family {
            Family::Gaussian => (-r2() / 2.0).exp(),
            Family::Laplace => (-r2().sqrt()).exp(),
            Family::Matern32 => {
                let a = (3.0 * r2()).sqrt();
                (1.0 + a) * (-a).exp()
            }
            Family::Matern52 => {
                let a = (5.0 * r2()).sqrt();
                (1.0 + a + a * a / 3.0) * (-a).exp()
            }
            Family::Linear => dot(),
            Family::Brownian => x[0].min(z[0]),
            Family::Spline1 => {
                let t = phase();
                (2.0 * PI).powi(2) / 2.0 * (t * t - t + 1.0 / 6.0)
            }
            Family::Spline2 => {
                let t = phase();
                -(2.0 * PI).powi(4) / 24.0 * (t.powi(4) - 2.0 * t.powi(3) + t * t - 1.0 / 30.0)
            }
            Family::Written(written) => written.profiles([match written.measure() {
                Measure::Dot => dot(),
                Measure::Gap => phase(),
                _ => r2(),
            }])[0],
            Family::Custom(custom) if custom.measure == Measure::Dot => (custom.profile)(dot()),
            Family::Custom(custom) => (custom.profile)(r2()),
        };
        self.amplitude * value
    }

    /// Turns measures into kernel values, without the amplitude.
    #[inline(always)]
    pub(crate) fn apply_profile<S: Simd, T: Real, const Q: usize, const V: usize>(
        &self,
        tile: &mut Tile<S, T, Q, V>,
    ) {
        // The loop stands inside each arm, so that a whole register tile pays for one branch.
        macro_rules! each {
            ($s:ident => $value:expr) => {
                unroll!(q in Q => unroll!(v in V => {
                    let $s = tile[q][v];
                    tile[q][v] = $value;
                }))
            };
        }
        match &self.family {
            Family::Gaussian => *tile = half_powers(*tile),
            Family::Laplace => {
                each!(s => s.sqrt());
                *tile = half_powers(*tile);
            }
            Family::Matern32 => matern(tile, &[1.0, LN_2]),
            Family::Matern52 => matern(tile, &[1.0, LN_2, LN_2 * LN_2 / 3.0]),
            Family::Linear | Family::Brownian => {}
            Family::Spline1 => {
                each!(t => t.minus_product(t, t).polynomial(&[PI * PI / 3.0, -2.0 * PI * PI]))
            }
            Family::Spline2 => each!(t => {
                const PI4: f64 = PI * PI * PI * PI;
                let arch = t.minus_product(t, t);
                (arch * arch).polynomial(&[PI4 / 45.0, -2.0 * PI4 / 3.0])
            }),
            Family::Written(written) => *tile = map_tile(*tile, &|all| written.apply_profile(all)),
            Family::Custom(custom) => {
                *tile =
                    map_tile(*tile, &|all| all.iter_mut().for_each(|s| *s = (custom.profile)(*s)))
            }
        }
    }

    /// WGSL that defines `fn profile(s: Quad) -> Quad`, the twin of [`Self::apply_profile`].
    pub(crate) fn wgsl(&self) -> Cow<'static, str> {
        Cow::Borrowed(match &self.family {
            Family::Gaussian => include_str!("../../shaders/kernels/gaussian.wgsl"),
            Family::Laplace => include_str!("../../shaders/kernels/laplace.wgsl"),
            Family::Matern32 => include_str!("../../shaders/kernels/matern32.wgsl"),
            Family::Matern52 => include_str!("../../shaders/kernels/matern52.wgsl"),
            Family::Linear | Family::Brownian => {
                include_str!("../../shaders/kernels/identity.wgsl")
            }
            Family::Spline1 => include_str!("../../shaders/kernels/spline1.wgsl"),
            Family::Spline2 => include_str!("../../shaders/kernels/spline2.wgsl"),
            Family::Written(written) => return written.wgsl().into(),
            Family::Custom(custom) => {
                let wrapper = include_str!("../../shaders/kernels/custom.wgsl");
                let body = &custom.wgsl;
                return format!("{wrapper}fn custom(s: real) -> real {{\n{body}\n}}\n").into();
            }
        })
    }

    pub(crate) fn measure(&self) -> Measure {
        self.family.measure()
    }

    /// Whether a small absolute error in r² is harmless. Under a square root it is not.
    pub(crate) fn tolerates_expansion(&self) -> bool {
        self.family == Family::Gaussian
    }

    /// Whether K(x, x) is the amplitude everywhere.
    pub(crate) fn has_unit_diagonal(&self) -> bool {
        self.length_scale().is_some() && BUILT_IN.contains(&self.family)
    }

    /// About how many times as long a kernel value takes as a built-in one.
    pub(crate) fn cost(&self) -> usize {
        if let Family::Written(written) = &self.family { 1 + written.cost() / 8 } else { 1 }
    }

    pub(crate) fn is_custom(&self) -> bool {
        matches!(self.family, Family::Custom(_))
    }

    fn plain(family: Family) -> Self {
        Self { family, length_scale: 1.0, amplitude: 1.0 }
    }

    fn scaled(family: Family, length_scale: f64) -> Result<Self> {
        Ok(Self { length_scale: positive("length_scale", length_scale)?, ..Self::plain(family) })
    }
}

/// A polynomial in r, times 2^−r, where the tile holds r².
#[inline(always)]
fn matern<S: Simd, T: Real, const Q: usize, const V: usize>(
    tile: &mut Tile<S, T, Q, V>,
    polynomial: &[f64],
) {
    let cap = tile[0][0].constant(Vector::<S, T>::VANISHING);
    unroll!(q in Q => unroll!(v in V => tile[q][v] = tile[q][v].sqrt().min(cap)));
    let powers = half_powers(*tile);
    unroll!(q in Q => unroll!(v in V => tile[q][v] = tile[q][v].polynomial(polynomial) * powers[q][v]));
}

struct Custom {
    name: String,
    measure: Measure,
    profile: Box<dyn Fn(f64) -> f64 + Send + Sync>,
    wgsl: String,
}

impl Custom {
    fn family(
        name: &str,
        measure: Measure,
        profile: impl Fn(f64) -> f64 + Send + Sync + 'static,
        wgsl: &str,
    ) -> Family {
        let name = name.to_owned();
        let wgsl = wgsl.to_owned();
        Family::Custom(Arc::new(Self { name, measure, profile: Box::new(profile), wgsl }))
    }
}

impl fmt::Debug for Custom {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.name)
    }
}

impl PartialEq for Custom {
    fn eq(&self, other: &Self) -> bool {
        (&self.name, self.measure, &self.wgsl) == (&other.name, other.measure, &other.wgsl)
    }
}

/// A kernel as it is stored.
#[derive(Serialize, Deserialize)]
struct StoredKernel {
    name: String,
    length_scale: Option<f64>,
    amplitude: f64,
}

impl TryFrom<StoredKernel> for Kernel {
    type Error = Error;

    fn try_from(stored: StoredKernel) -> Result<Self> {
        Self::named(&stored.name, stored.length_scale)?.with_amplitude(stored.amplitude)
    }
}

impl Serialize for Kernel {
    fn serialize<W: serde::Serializer>(&self, serializer: W) -> Result<W::Ok, W::Error> {
        let name = self.name().to_owned();
        if self.is_custom() {
            let problem = format!("the custom kernel {name:?} is code, and cannot be saved");
            return Err(serde::ser::Error::custom(problem));
        }
        StoredKernel { name, length_scale: self.length_scale(), amplitude: self.amplitude }
            .serialize(serializer)
    }
}
