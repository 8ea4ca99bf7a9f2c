//! Bounded memory, and merging.

use kernstream::{Compute, Kernel, Learner, LearnerBuilder, Model, Schedule, Space};

use crate::common::{Data, all_engines, assert_close, gpu, rms, unit_grid};

fn builder() -> LearnerBuilder {
    let schedule = Schedule { reg: 1e-3, ..Schedule::constant(0.5) };
    Learner::builder(Space::points(Kernel::gaussian(0.3).unwrap(), 2).unwrap()).schedule(schedule)
}

fn learned(builder: LearnerBuilder, data: &Data) -> Model {
    let mut learner = builder.build().unwrap();
    data.feed(&mut learner, 1000);
    learner.model().unwrap()
}

fn distance(ours: &[f64], theirs: &[f64]) -> f64 {
    rms(&ours.iter().zip(theirs).map(|(a, b)| a - b).collect::<Vec<_>>())
}

#[test]
fn inputs_on_the_landmarks_give_the_exact_trajectory() {
    let mut data = Data::new(1, 3000, 2);
    data.inputs.iter_mut().for_each(|x| *x = (*x * 5.0).floor() / 5.0);
    let lattice: Vec<f64> =
        (0..25).flat_map(|i| [f64::from(i / 5) / 5.0, f64::from(i % 5) / 5.0]).collect();
    let exact = data.feed(&mut builder().compute(Compute::reference()).build().unwrap(), 3000);
    for compute in all_engines() {
        for builder in [builder().landmarks(&lattice), builder().budget(25)] {
            let mut learner = builder.compute(compute.clone()).build().unwrap();
            assert_close(
                &data.feed(&mut learner, 700),
                &exact,
                compute.precision().tolerance(),
                &compute,
            );
            let model = learner.model().unwrap();
            assert_eq!((model.support().len(), model.is_approximate()), (50, false));
        }
    }
}

#[test]
fn a_budget_bounds_the_support_and_stays_near_the_exact_run() {
    let data = Data::new(2, 4000, 2);
    let run = |builder: LearnerBuilder| {
        let mut learner = builder.average(0.0).build().unwrap();
        let mut values = data.feed(&mut learner, 4000);
        let model = learner.averaged_model().unwrap();
        values.extend(model.predict(&data.inputs).unwrap());
        (values, model)
    };
    let (exact, _) = run(builder());
    for compute in all_engines() {
        let (values, model) = run(builder().budget(150).compute(compute));
        assert_eq!((model.support(), model.is_approximate()), (&data.inputs[..300], true));
        assert!(
            distance(&values, &exact) < 0.005 * rms(&data.targets),
            "{}",
            distance(&values, &exact)
        );
    }
    data.assert_followed(&builder().budget(150).build().unwrap(), &[Compute::cpu(), gpu()]);
}

#[test]
fn merging_gives_the_weighted_average() {
    let curves =
        Learner::builder(Space::curves(Kernel::laplace(0.3).unwrap(), unit_grid(2)).unwrap());
    let queries = Data::new(3, 100, 2).inputs;
    for builder in [builder(), curves.schedule(Schedule::constant(0.5))] {
        let shards = [(4, 300), (5, 900)]
            .map(|(seed, len)| (learned(builder.clone(), &Data::new(seed, len, 2)), len as f64));
        let [first, second] = shards.each_ref().map(|(model, _)| model.predict(&queries).unwrap());
        let expected: Vec<f64> =
            first.iter().zip(second).map(|(a, b)| 0.25 * a + 0.75 * b).collect();
        let merged = Model::merge(&shards, None).unwrap();
        assert_close(&merged.predict(&queries).unwrap(), &expected, 1e-11, "merged");
        assert!(!merged.is_approximate());

        let bounded = Model::merge(&shards, Some(150)).unwrap();
        assert!(bounded.support().len() <= 300);
        assert_eq!(bounded.is_approximate(), merged.space().grid().is_none());
        assert!(distance(&bounded.predict(&queries).unwrap(), &expected) < 0.005 * rms(&expected));
    }
}

#[test]
fn models_of_different_spaces_do_not_merge() {
    let model = |length| {
        (
            Model::new(Space::points(Kernel::laplace(length).unwrap(), 1).unwrap(), &[0.0], &[1.0])
                .unwrap(),
            1.0,
        )
    };
    assert!(
        Model::merge(&[model(1.0), model(2.0)], None)
            .unwrap_err()
            .to_string()
            .starts_with("model 2 has another kernel")
    );
    assert!(Model::merge(&[], None).is_err());
}
