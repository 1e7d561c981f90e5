//! Files that were kept from an earlier run, and have changed since.

use std::fs;

use super::{check_after, desk_with};

#[test]
fn a_damaged_cache_is_built_again() {
    let desk = desk_with("", "");
    let own_cache = "export WARPGRADE_CACHE=$PWD/cache";
    check_after(&desk, own_cache).expect(0, &[]);
    let cut = "test -f cache/support/*; truncate --size=-5000 cache/*/*";
    check_after(&desk, &format!("{own_cache}; {cut}")).expect(0, &[]);
}

#[test]
fn damage_to_a_batchs_folder_is_named_and_moves_no_grade() {
    let desk = desk_with("", "");
    let batch = || desk.batch("class --part copy");
    batch().expect(0, &[]);
    let kept = || ["out/grades.csv", "out/state/batch.json"].map(|path| desk.text(path));
    let before = kept();

    let mut results = fs::read_dir(desk.path("out/state/results")).unwrap();
    let name = results.next().unwrap().unwrap().file_name();
    let path = format!("out/state/results/{}", name.display());
    let changed = desk.text(&path).replace("\"wrong\":0", "\"wrong\":8");
    assert_ne!(changed, desk.text(&path));
    desk.put(&path, changed);
    batch().expect(0, &[&path, "checksum", "1 part to grade"]);
    assert_eq!(kept(), before);

    desk.put("out/state/batch.json", "");
    desk.put("out/teams/a/junit.xml", "");
    batch().expect(0, &["batch.json", "nothing to grade"]);
    assert_eq!(kept(), before);
    assert!(desk.text("out/teams/a/junit.xml").contains("<testcase"));
}
