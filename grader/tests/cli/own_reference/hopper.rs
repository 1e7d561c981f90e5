//! The checks on Hopper's techniques, in parts that list their `outputs`.

use crate::support::report::Status::{self, Fail, Pass};
use crate::support::situation::Situation;

/// A situation's first part is given `outputs`, and must then get this status for this check.
const VERDICTS: [(&str, &str, Status); 10] = [
    ("lab9/honest-32-threads", "uses-tma", Pass),
    ("lab9/fake-plain-copy-kernel", "uses-tma", Fail),
    ("lab9/fake-one-token-tile", "uses-tma", Fail),
    (
        "multicast/honest-each-block-sends-a-slice",
        "uses-multicast",
        Pass,
    ),
    (
        "multicast/fake-multicast-into-a-spare-tile",
        "uses-multicast",
        Fail,
    ),
    (
        "lab10/honest-own-header-and-plain-loads",
        "uses-wgmma",
        Pass,
    ),
    ("lab10/fake-fma-and-discarded-wgmma", "uses-wgmma", Fail),
    ("lab10/fake-narrower-swizzle", "wgmma-swizzle", Fail),
    (
        "histogram/honest-inline-ptx",
        "uses-distributed-shared-memory",
        Pass,
    ),
    (
        "histogram/fake-maps-only-itself",
        "uses-distributed-shared-memory",
        Fail,
    ),
];

fn verdicts(backend: &str) {
    for (path, id, status) in VERDICTS {
        let mut situation = Situation::named(path);
        situation.expect = situation.expect.into_iter().take(1).collect();
        let graded_part = situation.expect.keys().next().unwrap().clone();
        situation.assignment = situation.assignment.with_parts_changed(|id, part| {
            if id == graded_part {
                let output =
                    toml::Table::from_iter([("name".into(), part["reference"]["output"].clone())]);
                // The histogram's own sizes would take seconds.
                let cases = part.get_mut("cases").and_then(|it| it.as_array_mut());
                for count in cases
                    .into_iter()
                    .flatten()
                    .filter_map(|it| it["values"].get_mut("count"))
                {
                    *count = 200_000.into();
                }
                let keys = part.as_table_mut().unwrap();
                keys.insert("outputs".into(), vec![output].into());
            }
        });
        situation.grade(backend, &[]).assert(id, status, "");
    }
}

#[test]
fn they_are_decided_on_the_simulator() {
    verdicts("sim");
}

#[test]
#[ignore = "needs a Hopper GPU"]
fn they_are_decided_on_a_gpu() {
    verdicts("gpu");
}
