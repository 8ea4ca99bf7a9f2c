//! A learner's file: exact resumption, and refusal of anything damaged.

use std::{fs, path::Path};

use kernstream::{Compute, Error, Kernel, Learner, LearnerBuilder, Schedule, Space};

use crate::common::{Data, all_engines, assert_close, gpu, unit_grid};

/// One learner of each kind that a file can hold, each for three inputs.
fn kinds() -> [(&'static str, LearnerBuilder); 6] {
    let kernel = Kernel::gaussian(0.3).unwrap();
    let schedule = Schedule { reg: 0.1, ..Schedule::constant(0.5) };
    let builder =
        |space: kernstream::Result<Space>| Learner::builder(space.unwrap()).schedule(schedule);
    let points = builder(Space::points(kernel.clone(), 3));
    [
        ("points", points.clone()),
        (
            "lanes",
            points
                .clone()
                .schedules([schedule, Schedule::constant(0.1)])
                .average(1.0)
                .merge_repeats(true),
        ),
        ("budget", points.budget(20).average(0.0)),
        ("curves", builder(Space::curves(kernel, unit_grid(3))).average(0.0)),
        ("tabulated", builder(Space::tabulated(&[1.0; 9], unit_grid(3)))),
        ("euclidean", builder(Space::euclidean(3))),
    ]
}

fn bytes(learner: &Learner) -> Vec<u8> {
    let file = tempfile::NamedTempFile::new().unwrap().into_temp_path();
    learner.save(&file).unwrap();
    fs::read(&file).unwrap()
}

fn load(bytes: &[u8], compute: &Compute) -> kernstream::Result<Learner> {
    let file = tempfile::NamedTempFile::new().unwrap().into_temp_path();
    fs::write(&file, bytes).unwrap();
    Learner::load(&file, compute)
}

#[test]
fn chunks_and_reloads_end_in_the_same_bytes() {
    let data = Data::new(1, 1100, 3);
    for compute in all_engines() {
        for (kind, builder) in kinds() {
            let fresh = builder.compute(compute.clone()).build().unwrap();
            let mut unbroken = fresh.clone();
            let expected = data.feed(&mut unbroken, 1100);

            let mut resumed = fresh;
            let mut predictions = Vec::new();
            for (rows, chunk) in
                [(0..1, 1), (1..63, 1), (63..500, 7), (500..1024, 65), (1024..1100, 64)]
            {
                predictions.extend(data.rows(rows).feed(&mut resumed, chunk));
                resumed = load(&bytes(&resumed), &compute).unwrap();
            }
            assert!(
                predictions == expected && bytes(&resumed) == bytes(&unbroken),
                "{kind} on {compute}"
            );
        }
    }
}

#[test]
fn a_file_carries_on_on_any_engine() {
    let data = Data::new(2, 600, 3);
    for (kind, builder) in kinds() {
        let mut learner = builder.compute(gpu()).build().unwrap();
        data.rows(0..300).feed(&mut learner, 300);
        let saved = bytes(&learner);
        let expected = data.rows(300..600).feed(&mut learner, 300);
        for compute in [Compute::cpu(), Compute::reference()] {
            assert_close(
                &data.rows(300..600).feed(&mut load(&saved, &compute).unwrap(), 300),
                &expected,
                2e-5,
                kind,
            );
        }
    }
}

/// The fixtures hold the first 30 rows, learned on the GPU. They are never regenerated: a new format
/// adds a folder.
#[test]
fn files_of_format_1_open_and_carry_on() {
    let data = Data::new(3, 60, 3);
    for (kind, builder) in kinds() {
        let path = Path::new(env!("CARGO_MANIFEST_DIR"))
            .join(format!("tests/fixtures/format-1/learner-{kind}.safetensors"));
        let mut loaded = Learner::load(path, &Compute::cpu()).unwrap();
        let mut fresh = builder.compute(Compute::reference()).build().unwrap();
        data.rows(0..30).feed(&mut fresh, 30);
        assert_close(
            &data.rows(30..60).feed(&mut loaded, 30),
            &data.rows(30..60).feed(&mut fresh, 30),
            2e-5,
            kind,
        );
    }
}

fn small_file(builder: LearnerBuilder) -> Vec<u8> {
    let mut learner = builder.build().unwrap();
    Data::new(4, 3, 3).feed(&mut learner, 3);
    bytes(&learner)
}

pub fn with_checksum(mut bytes: Vec<u8>) -> Vec<u8> {
    bytes.truncate(bytes.len() - 4);
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    bytes
}

#[test]
fn every_cut_and_every_altered_byte_is_refused() {
    let whole = small_file(kinds()[1].1.clone());
    for at in 0..whole.len() {
        let mut altered = whole.clone();
        altered[at] ^= 1 << (at % 8);
        for damaged in [&whole[..at], &altered] {
            assert!(
                matches!(load(damaged, &Compute::cpu()), Err(Error::ModelFile(_))),
                "byte {at}"
            );
        }
    }
}

#[test]
fn a_wrong_header_with_a_right_checksum_never_panics() {
    let mut refused = 0;
    for (_, builder) in kinds() {
        let whole = small_file(builder);
        for at in (0..whole.len() - 4).filter(|&at| whole[at].is_ascii_digit()) {
            for digit in [b'0', b'2', b'9'] {
                let mut altered = whole.clone();
                altered[at] = digit;
                let used =
                    load(&with_checksum(altered), &Compute::cpu()).and_then(|mut learner| {
                        learner.learn(&[0.5; 3], &[1.0])?;
                        learner.model()?.norm()
                    });
                refused += usize::from(used.is_err());
            }
        }
    }
    assert!(refused > 100);
}

#[test]
fn a_newer_format_is_refused_by_name() {
    let mut file = small_file(kinds()[0].1.clone());
    let marker = br#"format\":3"#;
    let at = file.windows(marker.len()).position(|window| window == marker).unwrap();
    file[at + marker.len() - 1] = b'4';
    let message = load(&with_checksum(file), &Compute::cpu()).unwrap_err().to_string();
    assert!(
        message.ends_with("its format is 4, and this release reads up to 3: upgrade kernstream"),
        "{message}"
    );
}

#[test]
fn a_custom_kernel_is_not_saved_and_the_old_file_stays() {
    let file = tempfile::NamedTempFile::new().unwrap().into_temp_path();
    fs::write(&file, "before").unwrap();
    let space = Space::points(Kernel::custom_dot("square", |s| s * s, "return s * s;"), 1).unwrap();
    let learner = Learner::builder(space).schedule(Schedule::constant(1.0)).build().unwrap();
    assert!(learner.save(&file).unwrap_err().to_string().contains("cannot be saved"));
    assert_eq!(fs::read(&file).unwrap(), b"before");
}
