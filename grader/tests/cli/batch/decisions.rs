//! Marks, overrides, lateness, and the sheets that go back to the LMS.

use super::class::{Desk, file, zip};
use super::forms::{MARKS, canvas, gradescope, moodle};

const LATE: &str =
    "late = { due = 2026-03-02 23:59, time_zone = 'America/New_York', percent_per_day = 10 }\n";

const CANVAS: &str =
    "Student;ID;SIS User ID;SIS Login ID;Section;Quiz (5520);Copies (5521);Current Score
;;;;;;Manual Posting;
    Points Possible;;;;;5,00;20,00;(read only)
Alder, Ann;4101;0071;ann;A;5,00;;100
Birch, Zoë;4102;0072;zoe;A;4,00;EX;80
Cedar, Cy;4103;0073;cy;A;3,00;;60
Fir, Flo;4106;0076;flo;A;2,00;7,00;40
Student, Test;9999;;abc;A;;;
";

const MOODLE: &str = r#"Identifier,Full name,Email address,Group,Grade,Maximum Grade,Last modified (submission),Last modified (grade),Feedback comments
Participant 3101,Ann Alder,ann@example.edu,Herons,,10.00,"Monday, 2 March 2026, 11:59 PM",-,
Participant 3103,Cy Cedar,cy@example.edu,Team 7,,10.00,"Tuesday, 3 March 2026, 9:15 AM",-,See me
Participant 3105,Ed Elm,ed@example.edu,,,10.00,3/2/26 10:00,-,
"#;

#[test]
fn decisions_move_the_total_and_what_is_open_is_never_exported() {
    let desk = Desk::new();
    desk.put("gradescope.zip", zip(&gradescope()));
    desk.put("canvas.zip", zip(&canvas()));
    desk.put("moodle.zip", zip(&moodle()));
    desk.put("canvas.csv", CANVAS);
    desk.put("moodle.csv", MOODLE);
    let to_canvas = "canvas.zip --roster roster.csv --gradebook canvas.csv --column copies";
    let head = "Student;ID;SIS User ID;SIS Login ID;Section;Copies (5521)\n    Points Possible;;;;;20,00\n";
    desk.batch("canvas.zip --gradebook canvas.csv")
        .expect(2, &["--column", "Copies (5521)"]);
    desk.batch(to_canvas).expect(0, &["3 write-ups"]);
    assert_eq!(desk.text("out/gradebook-upload.csv"), head);
    assert_eq!(
        desk.text("out/staff/marks.csv"),
        "\u{feff}team,q1,comment\nEd Elm,,\nHerons,,\nTeam 7,,\n"
    );

    desk.put("out/staff/marks.csv", MARKS);
    let decided = format!(
        "{LATE}override = [{{ team = 'cy@example.edu', of = 'copy/correct', points = 5, reason = 'Half is right.' }}]\n"
    );
    desk.decide(&decided);
    desk.batch(to_canvas).expect(
        0,
        &[
            "Team 7: Canvas says",
            "excused",
            "no row for 1 graded student: Ed Elm",
        ],
    );
    assert_eq!(
        desk.text("out/gradebook-upload.csv"),
        format!("{head}Alder, Ann;4101;0071;ann;A;14\n")
    );
    desk.decide(&format!(
        "{decided}handed_in = [{{ team = 'Team 7', at = '2026-03-03 08:00' }}]"
    ));
    desk.batch(to_canvas).expect(0, &[]);
    assert!(
        desk.text("out/gradebook-upload.csv")
            .ends_with("Cedar, Cy;4103;0073;cy;A;6,75\n")
    );

    desk.decide(&decided);
    desk.batch("moodle.zip --gradebook moodle.csv").expect(
        0,
        &["`3/2/26 10:00`", "maximum is 10.00, and the rubric's is 20"],
    );
    assert_eq!(
        desk.text("out/gradebook-upload.csv")
            .lines()
            .skip(1)
            .collect::<Vec<_>>(),
        [
            r#"Participant 3101,Ann Alder,ann@example.edu,Herons,14,10.00,"Monday, 2 March 2026, 11:59 PM",-,"Points by part: copy 10, again 0, q1 4.""#,
            r#"Participant 3103,Cy Cedar,cy@example.edu,Team 7,6.75,10.00,"Tuesday, 3 March 2026, 9:15 AM",-,See me"#,
        ]
    );

    desk.batch("gradescope.zip --roster roster.csv")
        .expect(0, &[]);
    assert_eq!(
        desk.cells("team days_late late_penalty total"),
        [
            "Ed Elm|1|0.1|0.9",
            "Herons|0|0|14",
            "Team 7|2|1.5|6",
            "Wrens|||"
        ]
    );
    assert!(!desk.path("out/gradebook-upload.csv").exists());
    let page = desk.text("out/teams/Team 7/feedback.html");
    assert!(
        ["Total: 6 / 20", "Half is right.", "2 days late"]
            .iter()
            .all(|text| page.contains(text)),
        "{page}"
    );

    let zero = "[[override]]\nteam = 'Wrens'\nof = 'total'\npoints = 0\nreason = 'Nothing came.'";
    desk.decide(&format!("{LATE}extension = [{{ team = 'Team 7', due = '2026-03-04 01:30', reason = 'Ill.' }}]\n{zero}"));
    desk.batch("gradescope.zip --roster roster.csv --regrade herons")
        .expect(0, &["2 parts to grade"]);
    assert_eq!(
        desk.cells("team status days_late total")[1..],
        [
            "Herons|provisional|0|14",
            "Team 7|provisional|0|2.5",
            "Wrens|final||0"
        ]
    );
    assert_eq!(desk.text("out/staff/marks.csv"), MARKS);
}

#[test]
fn a_mistake_in_a_staff_file_is_named_before_anything_is_graded() {
    let desk = Desk::new();
    desk.put_all("class", &[file("Herons/notes.txt", "")]);
    let over = |team, of, points, reason| {
        format!(
            "[[override]]\nteam = '{team}'\nof = '{of}'\npoints = {points}\nreason = '{reason}'\n"
        )
    };
    for (decisions, cause) in [
        (
            over("Heron", "copy", 1, "x"),
            "decisions.toml:3: `Heron` is not one team. Did you mean `Herons`?",
        ),
        (
            over("Herons", "copy/corect", 1, "x"),
            "Did you mean `copy/correct`?",
        ),
        (over("Herons", "copy", 11, "x"), "worth 10 points at most"),
        (over("Herons", "copy", 1, " "), "give the reason"),
        (
            over("Herons", "copy", 1, "x") + &over("Herons", "copy/correct", 2, "x"),
            "already has an override",
        ),
        (
            LATE.replace("America/New_York", "Eastern"),
            "no such time zone",
        ),
        (
            LATE.replace("time_zone = 'America/New_York',", ""),
            "time_zone",
        ),
        (LATE.replace(" 23:59", ""), "Write it as"),
    ] {
        desk.decide(&decisions);
        desk.batch("class").expect(2, &[cause]);
    }
    desk.put("out/staff/decisions.toml", "format = 2");
    desk.batch("class").expect(2, &["later warpgrade"]);
    desk.decide("");
    for (rows, cause) in [
        ("Herons,5", "marks.csv:2: `5` is not a mark for q1"),
        ("Owls,1", "`Owls`"),
        ("Herons,1\nherons,2", "already has marks on line 2"),
    ] {
        desk.put("out/staff/marks.csv", format!("team,q1\n{rows}"));
        desk.batch("class").expect(2, &[cause]);
    }
    assert!(!desk.path("out/grades.csv").exists());
}
