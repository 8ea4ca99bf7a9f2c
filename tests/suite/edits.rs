//! What an engine does to the state that it keeps: projecting, folding, dropping lanes, reframing.

use kernstream::{Compute, Kernel, Learner, LearnerBuilder, Schedule, Space, SpotCheck};

use crate::common::{Data, assert_close, blocked_engines, gpu, private_device, unit_grid};

/// It shrinks fast enough to be rescaled several times in a few thousand samples.
const SHRINKING: Schedule = Schedule { reg: 0.04, ..Schedule::constant(0.5) };

fn points(dim: usize) -> LearnerBuilder {
    let kernel = Kernel::matern32(0.3 * (dim as f64).sqrt()).unwrap();
    Learner::builder(Space::points(kernel, dim).unwrap()).schedule(SHRINKING)
}

/// The predictions on the way, and those of the average at the end.
fn run(builder: &LearnerBuilder, compute: &Compute, data: &Data, chunk: usize) -> Vec<f64> {
    let mut learner = builder.clone().average(2.0).compute(compute.clone()).build().unwrap();
    let mut values = data.feed(&mut learner, chunk);
    values.extend(learner.averaged_model().unwrap().predict(&data.rows(0..50).inputs).unwrap());
    values
}

/// Every third row repeats an early one, so that terms are folded as well as projected.
fn with_repeats(len: usize, width: usize) -> Data {
    let mut data = Data::new(1, len, width);
    for row in (90..len).step_by(3) {
        data.inputs.copy_within(row % 90 * width..(row % 90 + 1) * width, row * width);
    }
    data
}

#[test]
fn a_budget_with_an_average_follows_the_reference_in_any_chunks() {
    for (dim, budget) in [(3, 70), (3, 301), (3, 800), (30, 130)] {
        let data = with_repeats(3000, dim);
        let builder = points(dim).budget(budget);
        let expected = run(&builder, &Compute::reference(), &data, 3000);
        for compute in blocked_engines() {
            let whole = run(&builder, &compute, &data, 3000);
            assert_close(
                &whole,
                &expected,
                compute.precision().tolerance(),
                format!("{compute}, {budget}"),
            );
            assert!(run(&builder, &compute, &data, 257) == whole, "{compute}, {budget}");
        }
    }
}

#[test]
#[cfg(feature = "model-file")]
fn a_budgeted_run_resumes_to_the_same_bits_anywhere_in_a_stretch() {
    let data = with_repeats(2400, 3);
    let folder = tempfile::tempdir().unwrap();
    for compute in blocked_engines() {
        let start = || points(3).budget(100).average(2.0).compute(compute.clone()).build().unwrap();
        let mut whole = start();
        let mut broken = start();
        let path = folder.path().join("learner");
        let expected = data.feed(&mut whole, 2400);
        let mut found = Vec::new();
        for rows in [0..255, 255..256, 256..257, 257..512, 512..830, 830..1700, 1700..2400] {
            found.extend(data.rows(rows).feed(&mut broken, 2400));
            broken.save(&path).unwrap();
            broken = Learner::load(&path, &compute).unwrap();
        }
        let average = |learner: &Learner| learner.averaged_model().unwrap().coefficients().to_vec();
        assert!(found == expected && average(&broken) == average(&whole), "{compute}");
    }
}

#[test]
fn a_tiny_device_projects_across_many_buffers() {
    let data = with_repeats(2500, 3);
    let builder = points(3).budget(700);
    let expected = run(&builder, &Compute::reference(), &data, 2500);
    assert_close(&run(&builder, &private_device(16 << 10).1, &data, 2500), &expected, 2e-5, "tiny");
}

#[test]
fn lanes_are_dropped_on_the_device_in_mid_block() {
    let data = with_repeats(1500, 3);
    let other = Schedule::constant(0.2);
    let curves =
        Learner::builder(Space::curves(Kernel::laplace(0.5).unwrap(), unit_grid(3)).unwrap());
    for builder in [points(3), points(3).budget(100).average(2.0), curves] {
        let builder = builder.schedules([other, SHRINKING, other]);
        let run = |compute: &Compute| {
            let mut learner = builder.clone().compute(compute.clone()).build().unwrap();
            data.rows(0..700).feed(&mut learner, 700);
            learner.keep_schedule(1).unwrap();
            data.rows(700..1500).feed(&mut learner, 800)
        };
        let expected = run(&Compute::reference());
        for compute in blocked_engines() {
            assert_close(&run(&compute), &expected, compute.precision().tolerance(), &compute);
        }
    }
}

#[test]
fn one_wild_input_leaves_the_other_rows_their_digits() {
    for (row, value) in [(0, 1e20), (1, -1e39), (100, 1e39), (255, 1e20), (400, 1e39)] {
        let mut data = Data::new(2, 600, 2);
        data.inputs[2 * row] = value;
        let expected = run(&points(2), &Compute::reference(), &data, 600);
        for compute in blocked_engines() {
            let found = run(&points(2), &compute, &data, 600);
            assert_close(
                &found,
                &expected,
                compute.precision().tolerance(),
                format!("{compute}, row {row}"),
            );
            assert!(run(&points(2), &compute, &data, 7) == found);
        }
    }
}

#[test]
fn spot_checks_pass_every_engine_and_catch_a_wrong_kernel() {
    let data = with_repeats(9000, 3);
    let spots = |builder: LearnerBuilder, compute: &Compute, length| {
        let mut check = SpotCheck::new(&builder.build().unwrap(), compute, 3, length).unwrap();
        for rows in [0..4000, 4000..9000].map(|rows| data.rows(rows)) {
            check.learn(&rows.inputs, &rows.targets, None).unwrap();
        }
        check.spots()
    };
    let curves =
        Learner::builder(Space::curves(Kernel::laplace(0.5).unwrap(), unit_grid(3)).unwrap());
    for builder in [points(3), points(3).budget(100), curves.schedule(SHRINKING)] {
        for compute in [Compute::cpu(), gpu()] {
            let found = spots(builder.clone(), &compute, Some(9000));
            assert!(found.passes() && found.steps == 3, "{compute}: {found:?}");
        }
    }
    assert!(spots(points(3).budget(100), &Compute::cpu(), None).steps > 9);
    let wrong =
        Kernel::custom_radial("cauchy", 1.0, |s| 1.0 / (1.0 + s), "return 1.0 / (1.0 + 1.01 * s);");
    let builder = Learner::builder(Space::points(wrong.unwrap(), 3).unwrap()).schedule(SHRINKING);
    assert!(!spots(builder, &gpu(), Some(9000)).passes());
}
