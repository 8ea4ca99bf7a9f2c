//! What whole jobs ask of a GPU, by the engine's own counters.

use super::*;
use crate::{
    Grid,
    engine::{Counts, Profiler},
    tune::{Layout, Rows},
};

/// Of a job on this many rows: in memory, or as a stream that continues an empty model.
fn counts(layout: &Layout, settings: &Settings, len: usize, is_streamed: bool) -> Counts {
    let values =
        |each: usize| (0..len * each).map(|i| (i as f64 * 0.618_033_9).fract()).collect::<Vec<_>>();
    let inputs = values(layout.width());
    let targets = values(layout.targets());
    let rows = Rows::new(&inputs, &targets);
    let mut job = Job::new(Data::rows(layout.clone(), rows));
    job.start = Start::Fresh(settings.clone().into());
    if is_streamed {
        let model = Regressor::fit(
            layout.clone(),
            layout.shape(rows).slice(0..9),
            settings,
            &Compute::cpu(),
        );
        job.start = Start::From(model.unwrap().unlearned().unwrap().into());
    }
    let profiler = Profiler::counting();
    job.compute = Compute::gpu().unwrap();
    job.compute.profiler = profiler.clone();
    assert_eq!(job.run(&mut ()).unwrap().finished().unwrap().score.samples, len as u64);
    profiler.readings().counts
}

fn raw(budget: Option<usize>) -> Settings {
    Settings { raw: true, step: vec![0.1], budget, ..Settings::default() }
}

#[test]
fn long_runs_neither_drain_the_device_nor_keep_making_buffers() {
    let grid = Grid::trapezoid(&Vec::from_iter((0..256).map(f64::from))).unwrap();
    // Several targets make feeds short, so that a software adapter gets through many in time.
    let jobs = [
        (Layout::points(8).with_targets(64), raw(None), 7000),
        (Layout::points(8).with_targets(16), raw(Some(256)), 50_000),
        (Layout::curves(grid), Settings { step: vec![1e-5], ..raw(None) }, 10_000),
    ];
    for (layout, settings, len) in jobs {
        for is_streamed in [false, true] {
            let found = counts(&layout, &settings, len, is_streamed);
            assert!(
                found.readbacks >= 4 && found.drains <= 2 && found.buffers <= 60,
                "{settings}: {found:?}"
            );
        }
    }
}

#[test]
fn a_block_under_a_budget_takes_five_dispatches_and_a_share_of_two() {
    let dispatches =
        |blocks: usize| counts(&Layout::points(2), &raw(Some(256)), 256 * blocks, true).dispatches;
    assert_eq!(dispatches(56) - dispatches(24), 32 * 5 + 32 / 8 * 2);
}

#[test]
fn later_passes_drain_only_where_they_are_scored() {
    let kernel = Some("gaussian".into());
    let input_scales = Some(vec![1.0; 2]);
    let given = Settings {
        kernel,
        input_scales,
        length_scale: Some(1.0),
        step: vec![0.5],
        ..Settings::default()
    };
    let found = counts(&Layout::points(2), &Settings { epochs: Some(16), ..given }, 3000, false);
    // There are about 130 stretches, and passes 1, 2, 3, 4, 6, 8, 12 and 16 are scored.
    assert!(found.drains <= 2 * 8, "{found:?}");
}
