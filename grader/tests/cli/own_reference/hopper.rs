//! The checks on Hopper's techniques, in parts that list their `outputs` or that have host arrays.

use crate::support::assignment::{Assignment, BUILT_IN};
use crate::support::report::Status::{self, Fail, Pass};
use crate::support::situation::Situation;
use crate::support::{run, warpgrade};

/// A situation's first part is changed, and must then get this status for this check.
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

fn list_outputs(part: &mut toml::Value) {
    let output = toml::Table::from_iter([("name".into(), part["reference"]["output"].clone())]);
    let keys = part.as_table_mut().unwrap();
    keys.insert("outputs".into(), vec![output].into());
}

/// Makes each buffer a host array, which the call takes to the device and back through the host's own memory.
fn put_on_host(part: &mut toml::Value) {
    let text = |value: &toml::Value| value.as_str().map_or(value.to_string(), String::from);
    let (mut setup, mut call) = (String::new(), text(&part["call"]));
    let output = text(&part["reference"]["output"]);
    for buffer in part["buffers"].as_array_mut().unwrap() {
        let name = text(&buffer["name"]);
        let shape: Vec<_> = buffer["shape"]
            .as_array()
            .unwrap()
            .iter()
            .map(text)
            .collect();
        let (host, own, device) = (
            format!("{{{name}}}"),
            format!("{name}_own"),
            format!("{name}_device"),
        );
        let bytes = format!("sizeof *{host} * {}", shape.join(" * "));
        setup += &format!(
            "auto *{device} = {host}; cudaMalloc(&{device}, {bytes});
            void *{own} = __builtin_memcpy(__builtin_malloc({bytes}), {host}, {bytes});
            cudaMemcpy({device}, {own}, {bytes}, cudaMemcpyHostToDevice);"
        );
        call = call.replace(&host, &device);
        if name == output {
            call += &format!(
                ", cudaMemcpy({own}, {device}, {bytes}, cudaMemcpyDeviceToHost), __builtin_memcpy({host}, {own}, {bytes})"
            );
        }
        buffer
            .as_table_mut()
            .unwrap()
            .insert("host".into(), true.into());
    }
    let keys = part.as_table_mut().unwrap();
    keys.extend([("setup".into(), setup.into()), ("call".into(), call.into())]);
}

fn verdicts(backend: &str, change: fn(&mut toml::Value), verdicts: &[(&str, &str, Status)]) {
    for &(path, id, status) in verdicts {
        let mut situation = Situation::named(path);
        situation.expect = situation.expect.into_iter().take(1).collect();
        let graded_part = situation.expect.keys().next().unwrap().clone();
        situation.assignment = situation.assignment.with_parts_changed(|id, part| {
            if id == graded_part {
                // The histogram's own sizes would take seconds.
                let cases = part.get_mut("cases").and_then(|it| it.as_array_mut());
                for count in cases
                    .into_iter()
                    .flatten()
                    .filter_map(|it| it["values"].get_mut("count"))
                {
                    *count = 200_000.into();
                }
                change(part);
            }
        });
        situation.grade(backend, &[]).assert(id, status, "");
    }
}

/// Those that are left once the checks that a host array rules out are gone.
const WITH_HOST_ARRAYS: &[(&str, &str, Status)] = VERDICTS.split_at(3).1;

#[test]
fn they_are_decided_on_the_simulator() {
    verdicts("sim", list_outputs, &VERDICTS);
}

#[test]
fn they_see_through_host_arrays_on_the_simulator() {
    verdicts("sim", put_on_host, WITH_HOST_ARRAYS);
}

#[test]
#[ignore = "needs a Hopper GPU"]
fn they_are_decided_on_a_gpu() {
    verdicts("gpu", list_outputs, &VERDICTS);
}

#[test]
#[ignore = "needs a Hopper GPU"]
fn they_see_through_host_arrays_on_a_gpu() {
    verdicts("gpu", put_on_host, WITH_HOST_ARRAYS);
}

/// The output counts too, although these checks name only the input.
#[test]
fn those_about_a_buffers_bytes_are_refused_beside_any_host_array() {
    for (kind, check) in [("swizzle-mode", 0), ("uses-tma", 1), ("unswizzled", 2)] {
        for buffer in [0, 1] {
            let assignment = Assignment::named(BUILT_IN).with_parts_changed(|id, part| {
                if id == "swizzle" {
                    part["check"].as_array_mut().unwrap().drain(..check);
                    let keys = part["buffers"][buffer].as_table_mut().unwrap();
                    keys.insert("host".into(), true.into());
                }
            });
            let said = run(warpgrade(["rubric", "check"]).arg(assignment.rubric())).stderr;
            let refusal = format!("`{kind}` needs buffers on the device");
            assert!(said.contains(&refusal), "{said}");
        }
    }
}
