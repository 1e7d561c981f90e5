//! Reading our output back as each platform would, and failing where it would refuse.

use std::collections::BTreeMap;

use pulldown_cmark::{Event, Options, Parser, Tag};
use serde_json::Value;

/// What Classroom 50's runner sets.
pub const CLASSROOM: [(&str, &str); 7] = [
    ("CLASSROOM", "gpu-101"),
    ("ASSIGNMENT", "tma"),
    ("ASSIGNMENT_TYPE", "team"),
    ("OWNER", "group-7"),
    ("SUBMISSION_TAG", "submit/3"),
    ("COMMIT_URL", "https://example.edu/commit"),
    ("RELEASE_URL", "https://example.edu/release"),
];

#[derive(Debug)]
pub struct Annotation {
    pub level: String,
    pub properties: BTreeMap<String, String>,
    pub message: String,
}

fn unescaped(text: &str) -> String {
    let codes = [
        ("%0D", "\r"),
        ("%0A", "\n"),
        ("%3A", ":"),
        ("%2C", ","),
        ("%25", "%"),
    ];
    codes
        .iter()
        .fold(text.to_owned(), |text, (code, character)| {
            text.replace(code, character)
        })
}

/// The annotations in a step's log. Any other command that the runner would obey is a failure.
pub fn annotations(log: &str) -> Vec<Annotation> {
    let (mut found, mut resume) = (Vec::<Annotation>::new(), None);
    for line in log.split(['\n', '\r']).map(str::trim_start) {
        assert!(!line.contains("##["), "{line}");
        if resume.is_some() {
            resume.take_if(|resume| line == resume);
        } else if let Some(command) = line.strip_prefix("::") {
            let (head, message) = command.split_once("::").unwrap();
            let (level, properties) = head.split_once(' ').unwrap_or((head, ""));
            if level == "stop-commands" {
                resume = Some(format!("::{message}::"));
                continue;
            }
            assert!(["error", "warning", "notice"].contains(&level), "{line}");
            let properties = properties
                .split(',')
                .filter(|pair| !pair.is_empty())
                .map(|pair| {
                    let (key, value) = pair.split_once('=').unwrap();
                    assert!(["file", "line", "title"].contains(&key), "{line}");
                    (key.to_owned(), unescaped(value))
                });
            let message = unescaped(message);
            assert!(message.len() <= 4096);
            found.push(Annotation {
                level: level.into(),
                properties: properties.collect(),
                message,
            });
            assert!(found.iter().filter(|other| other.level == level).count() <= 10);
        }
    }
    assert_eq!(resume, None, "commands were left switched off");
    found
}

/// The text of a summary, which may hold no markup but our own.
pub fn summary(markdown: &str) -> String {
    assert!(markdown.len() <= 1_048_576);
    let mut text = String::new();
    for event in Parser::new_ext(
        markdown,
        Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH,
    ) {
        match event {
            Event::Text(piece) => text += &piece,
            Event::Html(html) => {
                let ours = ["<details>", "</details>", "<summary>", "</summary>"];
                let rest = ours
                    .iter()
                    .fold(html.to_string(), |html, tag| html.replace(tag, ""));
                assert!(!rest.contains('<'), "{html}");
            }
            Event::InlineHtml(_)
            | Event::Code(_)
            | Event::Start(Tag::Link { .. } | Tag::Image { .. } | Tag::Emphasis) => {
                panic!("{event:?}")
            }
            Event::End(_) => text.push('|'),
            _ => {}
        }
    }
    text
}

fn assert_keys(object: &Value, allowed: &str) {
    for key in object.as_object().unwrap().keys() {
        assert!(allowed.split(' ').any(|allowed| allowed == key), "{key}");
    }
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

pub fn gradescope(text: &str) -> Value {
    assert!(text.len() < 1 << 20 && !text.contains("\\u00"));
    let results: Value = serde_json::from_str(text).unwrap();
    assert_keys(
        &results,
        "score output output_format test_output_format test_name_format tests leaderboard extra_data",
    );
    for format in ["output_format", "test_output_format", "test_name_format"] {
        assert_eq!(results[format], "text");
    }
    let mut sum = 0.0;
    for test in list(&results["tests"]) {
        assert_keys(test, "name score max_score status output visibility");
        assert!(
            ["visible", "hidden", "after_due_date", "after_published"]
                .contains(&test["visibility"].as_str().unwrap())
        );
        assert!(matches!(
            test["status"].as_str(),
            None | Some("passed" | "failed")
        ));
        assert!(!test["output"].as_str().unwrap().contains('\r'));
        assert!(test["score"].as_f64() <= test["max_score"].as_f64());
        sum += test["score"].as_f64().unwrap_or(0.0);
    }
    assert_eq!(results["score"].as_f64(), Some(sum));
    for entry in list(&results["leaderboard"]) {
        assert!(entry["name"].is_string() && entry["value"].is_number());
    }
    results
}

pub fn classroom50(text: &str) -> Value {
    assert!(text.len() < 1 << 20);
    let result: Value = serde_json::from_str(text).unwrap();
    let words = "schema classroom assignment assignment_type owner submission commit release review datetime";
    assert_keys(&result, &format!("{words} score max-score tests"));
    assert!(
        words
            .split(' ')
            .all(|key| !result[key].as_str().unwrap().is_empty())
    );
    assert_eq!(result["schema"], "classroom50/result/v1");
    let shape = result["datetime"]
        .as_str()
        .unwrap()
        .replace(|c: char| c.is_ascii_digit(), "0");
    assert_eq!(shape, "0000-00-00T00:00:00Z");
    let tests = list(&result["tests"]);
    for key in ["score", "max-score"] {
        assert_eq!(
            result[key],
            tests
                .iter()
                .map(|test| test[key].as_u64().unwrap())
                .sum::<u64>()
        );
    }
    for test in tests {
        assert!(test["passed"].is_boolean() && !test["test-name"].as_str().unwrap().is_empty());
        assert!(test["score"].as_u64() <= test["max-score"].as_u64());
    }
    result
}

/// The score of each problem, from all that an autograder printed.
pub fn autolab(output: &str) -> serde_json::Map<String, Value> {
    assert!(output.len() < 1000 << 10);
    let last = output.trim_end().lines().last().unwrap();
    // Autolab would put quotes around a word that stands before a colon.
    assert_eq!(last.matches(':').count(), last.matches("\":").count());
    let result: Value = serde_json::from_str(last).unwrap_or_else(|_| panic!("{output}"));
    assert_keys(&result, "scores");
    let scores = result["scores"].as_object().unwrap();
    assert!(!scores.is_empty() && scores.values().all(Value::is_number));
    scores.clone()
}

/// The score, unless the result is not gradable.
pub fn prairielearn(text: &str) -> Option<f64> {
    assert!(text.len() <= 1 << 20);
    let results: Value = serde_json::from_str(text).unwrap();
    assert_keys(
        &results,
        "gradable score format_errors message output tests",
    );
    let score = results["score"].as_f64();
    assert_eq!(results["gradable"], score.is_some());
    assert_eq!(results["format_errors"].is_string(), score.is_none());
    assert!(score.is_none_or(|score| (0.0..=1.0).contains(&score)));
    for test in results["tests"].as_array().into_iter().flatten() {
        assert!(test["points"].as_f64().unwrap() <= test["max_points"].as_f64().unwrap());
    }
    score
}
