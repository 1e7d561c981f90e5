//! Reading a `report.json` that an earlier version wrote.

use std::fs;

use warpgrade::report::Report;

use crate::support::root;

fn assert_kept(old: &serde_json::Value, new: &serde_json::Value) {
    match old {
        serde_json::Value::Object(fields) => fields
            .iter()
            .for_each(|(key, value)| assert_kept(value, &new[key])),
        serde_json::Value::Array(items) => items
            .iter()
            .enumerate()
            .for_each(|(index, item)| assert_kept(item, &new[index])),
        _ => assert_eq!(old, new),
    }
}

#[test]
fn stored_reports_of_schema_1_open_whole() {
    for name in ["report-1.json", "report-1-h100.json"] {
        let stored = fs::read_to_string(root().join("grader/tests/data").join(name)).unwrap();
        let again = serde_json::from_str::<Report>(&stored)
            .unwrap()
            .to_json()
            .unwrap();
        assert_kept(
            &serde_json::from_str(&stored).unwrap(),
            &serde_json::from_str(&again).unwrap(),
        );
    }
}
