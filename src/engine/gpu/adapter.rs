//! The machine's GPUs, and the choice among them.

use std::fmt;

use serde::Serialize;

use super::{geometry::MATRIX_BYTES, visible::visible};
use crate::{Error, Result, engine::GpuPath};

/// A GPU that wgpu can see.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Adapter {
    /// Its place in [`Adapter::all`]; none for an application's own device.
    pub index: Option<usize>,
    /// The card's name.
    pub name: String,
    /// `vulkan`, `metal` or `dx12`.
    pub backend: String,
    /// The driver's name and version.
    pub driver: String,
    /// How it is built.
    pub kind: AdapterKind,
    /// Whether it is an emulation on the CPU: right for checking, and far slower than the CPU engine.
    pub is_software: bool,
    /// Whether it can run [`Precision::F64`](crate::Precision::F64).
    pub has_f64: bool,
    /// Whether it can time its own work.
    pub has_timestamps: bool,
    /// The paths that it has the features for, the plainest first.
    pub paths: Vec<GpuPath>,
    /// The least and the most threads in a subgroup, if it has subgroups.
    pub subgroup_sizes: Option<[usize; 2]>,
    /// The side of the matrices that its matrix units multiply, if it has any that serve.
    pub matrix_side: Option<usize>,
}

/// The kinds of adapter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum AdapterKind {
    /// A card with memory of its own.
    Discrete,
    /// A part of the processor.
    Integrated,
    /// A virtual one, or one that does not say.
    Other,
    /// An emulation on the CPU.
    Software,
}

impl AdapterKind {
    /// The fastest first.
    fn rank(self) -> u8 {
        match self {
            Self::Discrete => 0,
            Self::Integrated => 1,
            Self::Other => 2,
            Self::Software => 3,
        }
    }
}

/// What the matrix path needs beside subgroups.
pub(super) const MATRIX_FEATURES: wgpu::Features =
    wgpu::Features::SHADER_F16.union(wgpu::Features::EXPERIMENTAL_COOPERATIVE_MATRIX);

/// An adapter that can be opened.
pub(super) type Candidate = (Adapter, wgpu::Adapter);

impl Adapter {
    /// Every adapter on this machine, less any NVIDIA cards that `CUDA_VISIBLE_DEVICES` hides.
    pub fn all() -> Vec<Self> {
        find_all().into_iter().map(|(adapter, _)| adapter).collect()
    }

    pub(super) fn new(
        index: Option<usize>,
        info: wgpu::AdapterInfo,
        features: wgpu::Features,
        matrix_side: Option<usize>,
    ) -> Self {
        let has_subgroups =
            features.contains(wgpu::Features::SUBGROUP) && info.subgroup_min_size >= 4;
        let subgroup_sizes = [info.subgroup_min_size, info.subgroup_max_size].map(|it| it as usize);
        let matrix_side = matrix_side.filter(|_| has_subgroups);
        let paths = 1 + usize::from(has_subgroups) + usize::from(matrix_side.is_some());
        let kind = match info.device_type {
            wgpu::DeviceType::DiscreteGpu => AdapterKind::Discrete,
            wgpu::DeviceType::IntegratedGpu => AdapterKind::Integrated,
            wgpu::DeviceType::VirtualGpu | wgpu::DeviceType::Other => AdapterKind::Other,
            wgpu::DeviceType::Cpu => AdapterKind::Software,
        };
        Self {
            index,
            name: info.name,
            backend: info.backend.to_string(),
            driver: format!("{} {}", info.driver, info.driver_info).trim().to_owned(),
            kind,
            is_software: kind == AdapterKind::Software,
            has_f64: features.contains(wgpu::Features::SHADER_F64),
            has_timestamps: features.contains(wgpu::Features::TIMESTAMP_QUERY),
            paths: GpuPath::ALL[..paths].to_vec(),
            subgroup_sizes: has_subgroups.then_some(subgroup_sizes),
            matrix_side,
        }
    }

    /// Apple's are the only integrated GPUs that surely outrun the CPU beside them.
    pub(crate) fn beats_the_cpu(&self) -> bool {
        let is_apple = self.kind == AdapterKind::Integrated && self.name.starts_with("Apple");
        self.kind == AdapterKind::Discrete || is_apple
    }

    fn is_called(&self, part: &str) -> bool {
        self.name.to_lowercase().contains(&part.to_lowercase())
    }
}

impl fmt::Display for Adapter {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let software = if self.is_software { ", software" } else { "" };
        write!(formatter, "{} ({}{software})", self.name, self.backend)
    }
}

/// The adapter with this index or name, or else the fastest.
pub(super) fn find(choice: Option<&str>) -> Result<Candidate> {
    let mut found = find_all();
    let adapters: Vec<_> = found.iter().map(|(adapter, _)| adapter.clone()).collect();
    let index = match (choice, std::env::var("WGPU_ADAPTER_NAME")) {
        (Some(choice), _) => choose(&adapters, choice)?,
        (None, Ok(part)) => adapters
            .iter()
            .position(|it| it.is_called(&part))
            .ok_or_else(|| Error::Device(format!("no adapter matches WGPU_ADAPTER_NAME={part}")))?,
        (None, Err(_)) => (0..adapters.len())
            .min_by_key(|&it| adapters[it].kind.rank())
            .ok_or(Error::NoAdapter)?,
    };
    Ok(found.swap_remove(index))
}

/// A number that is no index may still be a part of a name, as 4090 is.
fn choose(adapters: &[Adapter], choice: &str) -> Result<usize> {
    if adapters.is_empty() {
        return Err(Error::NoAdapter);
    } else if let Some(index) = choice.parse().ok().filter(|&index| index < adapters.len()) {
        return Ok(index);
    }
    let is_small_number = choice.parse::<u8>().is_ok_and(|number| number < 64);
    let mut matches: Vec<usize> =
        (0..adapters.len()).filter(|&it| adapters[it].is_called(choice)).collect();
    // One card is listed once for each API that reaches it.
    let first = matches.first().copied();
    matches
        .retain(|&it| first.is_some_and(|first| adapters[it].backend == adapters[first].backend));
    let problem = match matches[..] {
        [index] if !is_small_number => return Ok(index),
        [_, _, ..] if !is_small_number => {
            format!("{choice:?} names several adapters, so give an index")
        }
        _ => format!("there is no adapter {choice:?}"),
    };
    let listed =
        adapters.iter().enumerate().map(|(index, adapter)| format!("{index} is {adapter}"));
    Err(Error::setting("adapter", format!("{problem}: {}", listed.collect::<Vec<_>>().join(", "))))
}

fn find_all() -> Vec<Candidate> {
    let mut descriptor = wgpu::InstanceDescriptor::new_without_display_handle();
    descriptor.backends = wgpu::Backends::PRIMARY;
    // No dispatch of ours is indirect, and checking those would compile shaders at every start.
    descriptor.flags.remove(wgpu::InstanceFlags::VALIDATION_INDIRECT_CALL);
    let instance = wgpu::Instance::new(descriptor.with_env());
    let adapters = pollster::block_on(instance.enumerate_adapters(wgpu::Backends::PRIMARY));
    let infos: Vec<_> = adapters.iter().map(wgpu::Adapter::get_info).collect();
    let describe = |(index, place): (usize, usize)| {
        let it = &adapters[place];
        let adapter =
            Adapter::new(Some(index), infos[place].clone(), it.features(), matrix_side(it));
        (adapter, it.clone())
    };
    visible(&infos).into_iter().enumerate().map(describe).collect()
}

/// The side of the largest square matrices of `f16` that it multiplies into `f32`.
fn matrix_side(adapter: &wgpu::Adapter) -> Option<usize> {
    use wgpu::CooperativeScalarType::{F16, F32};
    let has_memory = adapter.limits().max_compute_workgroup_storage_size >= MATRIX_BYTES;
    if !adapter.features().contains(MATRIX_FEATURES) || !has_memory {
        return None;
    }
    let kinds = adapter.cooperative_matrix_properties();
    let multiplies = |&side: &u32| {
        kinds.iter().any(|it| {
            [it.m_size, it.n_size, it.k_size] == [side; 3] && (it.ab_type, it.cr_type) == (F16, F32)
        })
    };
    // Lavapipe lists its matrices at every size of subgroup, but has them only at their own.
    let info = adapter.get_info();
    let fits =
        |side: &u32| info.device_type != wgpu::DeviceType::Cpu || *side == info.subgroup_min_size;
    [16, 8].into_iter().filter(fits).find(multiplies).map(|side| side as usize)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn identical_cards_are_told_apart_by_index_alone() {
        let card = |name: &str, backend: &str| Adapter {
            index: None,
            name: name.into(),
            backend: backend.into(),
            driver: String::new(),
            kind: AdapterKind::Discrete,
            is_software: false,
            has_f64: true,
            has_timestamps: true,
            paths: vec![GpuPath::Portable],
            subgroup_sizes: None,
            matrix_side: None,
        };
        let adapters = [
            card("NVIDIA H100", "vulkan"),
            card("NVIDIA H100", "vulkan"),
            card("GeForce RTX 4090", "vulkan"),
            card("GeForce RTX 4090", "dx12"),
        ];
        for (choice, index) in [("1", 1), ("3", 3), ("rtx", 2), ("4090", 2)] {
            assert_eq!(choose(&adapters, choice).unwrap(), index, "{choice}");
        }
        let refusal = |choice| choose(&adapters, choice).unwrap_err().to_string();
        assert!(refusal("h100").starts_with("adapter: \"h100\" names several adapters"));
        assert!(refusal("4").starts_with("adapter: there is no adapter \"4\": 0 is NVIDIA H100"));
    }
}
