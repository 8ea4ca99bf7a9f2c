//! `CUDA_VISIBLE_DEVICES`, by which a cluster gives each job its cards. Vulkan itself ignores it.

use wgpu::AdapterInfo;

const NVIDIA: u32 = 0x10de;

/// The places of the adapters that this process may use. NVIDIA's come first, in the variable's order.
pub(super) fn visible(adapters: &[AdapterInfo]) -> Vec<usize> {
    match std::env::var("CUDA_VISIBLE_DEVICES") {
        Ok(list) => listed(adapters, &list, uuid_of),
        Err(_) => (0..adapters.len()).collect(),
    }
}

fn listed(
    adapters: &[AdapterInfo],
    list: &str,
    uuid_of: impl Fn(&str) -> Option<String>,
) -> Vec<usize> {
    let all = 0..adapters.len();
    // Nothing tells which card a slice belongs to.
    if list.contains("MIG-") {
        return all.collect();
    }
    let (mut cards, others): (Vec<_>, Vec<_>) = all.partition(|&it| adapters[it].vendor == NVIDIA);
    cards.sort_by_key(|&card| &adapters[card].device_pci_bus_id);
    let is_named = |entry: &str, card: usize| {
        let own = &adapters[card];
        // A card is listed once for each API that reaches it.
        let peers = cards.iter().filter(|&&other| adapters[other].backend == own.backend);
        match entry.parse() {
            Ok(index) => peers.copied().nth(index) == Some(card),
            Err(_) => {
                let uuid = uuid_of(&own.device_pci_bus_id);
                entry.starts_with("GPU-") && uuid.is_some_and(|uuid| uuid.starts_with(entry))
            }
        }
    };
    let mut visible = Vec::new();
    for entry in list.split(',').map(str::trim) {
        let is_new = |card: &usize| is_named(entry, *card) && !visible.contains(card);
        let named: Vec<usize> = cards.iter().copied().filter(is_new).collect();
        // As in CUDA, an entry that names no card ends the list.
        if named.is_empty() {
            break;
        }
        visible.extend(named);
    }
    visible.extend(others);
    visible
}

/// What NVIDIA's Linux driver calls the card on this bus.
fn uuid_of(bus: &str) -> Option<String> {
    let facts =
        std::fs::read_to_string(format!("/proc/driver/nvidia/gpus/{bus}/information")).ok()?;
    facts.lines().find_map(|line| Some(line.strip_prefix("GPU UUID:")?.trim().to_owned()))
}

#[cfg(test)]
mod tests {
    use wgpu::{Backend, DeviceType};

    use super::*;

    #[test]
    fn cards_are_counted_by_bus_and_taken_in_the_lists_order() {
        let card = |vendor, bus: &str| AdapterInfo {
            vendor,
            device_pci_bus_id: format!("0000:{bus}:00.0"),
            ..AdapterInfo::new(DeviceType::DiscreteGpu, Backend::Vulkan)
        };
        let adapters =
            [card(NVIDIA, "c1"), card(0x1002, "01"), card(NVIDIA, "17"), card(NVIDIA, "65")];
        let uuid_of = |bus: &str| Some(format!("GPU-{}abcdef", &bus[5..7]));
        for (list, visible) in [
            ("0", &[2, 1][..]),
            ("2, 1", &[0, 3, 1]),
            ("GPU-65ab", &[3, 1]),
            ("1,7,0", &[3, 1]),
            ("", &[1]),
            ("-1", &[1]),
            ("MIG-1234", &[0, 1, 2, 3]),
        ] {
            assert_eq!(listed(&adapters, list, uuid_of), visible, "{list:?}");
        }
    }
}
