use serde_json::{Value, json};

use super::{ok, refused, repository};
use crate::sandbox::{Sandbox, column};

fn files(sandbox: &Sandbox, arguments: Value) -> String {
    column(&ok(sandbox, "search", arguments)["matches"], "file").join(" ")
}

#[test]
fn nothing_outside_the_repository_is_read() {
    let sandbox = repository(&[("../out/a.ts", "acorn"), ("in.ts", "acorn")]);
    sandbox.sh("ln -s ../out folder; ln -s ../out/a.ts link.ts; mkfifo pipe.ts");
    assert_eq!(files(&sandbox, json!({"pattern": "acorn"})), "in.ts");
    let absolute = sandbox.home("out").display().to_string();
    for path in [
        "..",
        "../absent",
        "folder",
        "folder/a.ts",
        "folder/..",
        "link.ts",
        &absolute,
    ] {
        let code = "path_outside_repository";
        refused(
            &sandbox,
            "search",
            json!({"pattern": "a", "path": path}),
            code,
        );
        refused(&sandbox, "impact", json!({"file_path": path}), code);
    }
}

#[test]
fn a_path_opens_skipped_folders_but_not_ignored_files() {
    let paths = [
        ".env",
        ".github/a",
        "dist/a",
        "node_modules/a",
        "src/a",
        "yarn.lock",
    ];
    let sandbox = repository(&paths.map(|path| (path, "acorn")));
    sandbox.write(".gitignore", ".env\r\n");
    sandbox.write("binary", "acorn\0");
    let within = |path| json!({"pattern": "acorn", "path": path});
    assert_eq!(files(&sandbox, within("")), "src/a");
    assert_eq!(files(&sandbox, within(".github")), ".github/a");
    assert_eq!(files(&sandbox, within("dist")), "dist/a");
    assert_eq!(files(&sandbox, within("yarn.lock")), "yarn.lock");
    refused(&sandbox, "search", within(".env"), "path_ignored");
    refused(&sandbox, "search", within(".git/config"), "path_ignored");
    refused(&sandbox, "search", within("absent"), "path_not_found");
}

#[test]
fn line_endings_and_encodings_make_no_difference() {
    let sandbox = repository(&[("a", "oak\n"), ("b", "\u{feff}oak\r\n"), ("c", "oak")]);
    sandbox.write("d", b"\xff\xfeo\0a\0k\0\r\0\n\0");
    let found = ok(&sandbox, "search", json!({"pattern": "^oak$"}));
    assert_eq!(column(&found["matches"], "content"), ["oak"; 4]);
}

#[test]
fn a_pattern_is_never_an_option_and_has_smart_case() {
    let sandbox = repository(&[("a.ts", "--files oak"), ("b.py", "Oak")]);
    assert_eq!(files(&sandbox, json!({"pattern": "--files"})), "a.ts");
    assert_eq!(files(&sandbox, json!({"pattern": "oak"})), "a.ts b.py");
    assert_eq!(files(&sandbox, json!({"pattern": "Oak"})), "b.py");
    assert_eq!(
        files(&sandbox, json!({"pattern": "oak", "file_type": "py"})),
        "b.py"
    );
    for pattern in ["(", r"a\nb", r"\w{1000}{1000}"] {
        refused(
            &sandbox,
            "search",
            json!({"pattern": pattern}),
            "invalid_pattern",
        );
    }
}

#[test]
fn truncated_means_that_there_was_more() {
    for (lines, truncated) in [(50, Value::Null), (51, json!(true))] {
        let line = format!("oak{}\n", "é".repeat(1000));
        let sandbox = repository(&[("a", &line.repeat(lines))]);
        let found = ok(&sandbox, "search", json!({"pattern": "oak"}));
        assert_eq!(
            (&found["total"], &found["truncated"]),
            (&json!(50), &truncated)
        );
    }
}

#[test]
fn a_name_is_a_whole_word_and_no_pattern() {
    let source = "const $oak = 1\nfunction* oak() {}\nlet oaks\nlet oak$\ntype oak";
    let sandbox = repository(&[("a.ts", source)]);
    let lines = |name| {
        let found = ok(&sandbox, "find_definition", json!({"name": name}));
        column(&found["definitions"], "content").join("; ")
    };
    assert_eq!(lines("oak"), "function* oak() {}; type oak");
    assert_eq!(lines("$oak"), "const $oak = 1");
    assert_eq!(
        ok(&sandbox, "find_usage", json!({"name": "$oak"}))["total"],
        1
    );
    assert_eq!(
        ok(&sandbox, "find_usage", json!({"name": "o.k"}))["total"],
        0
    );
}

#[test]
fn impact_follows_specifiers_and_not_mere_mentions() {
    let sandbox = repository(&[
        ("ui/src/index.ts", ""),
        ("ui/src/a.ts", "export * from './index.js'"),
        ("ui/src/deep/b.ts", "const ui = await import('..')"),
        ("web/c.svelte", "import {\n  Button,\n} from \"@grove/ui\""),
        ("web/d.ts", "import index from './index' // not from ui"),
    ]);
    let impact = ok(&sandbox, "impact", json!({"file_path": "ui/src/index.ts"}));
    assert_eq!(
        impact["importers"],
        json!(["ui/src/a.ts", "ui/src/deep/b.ts", "web/c.svelte"])
    );
}

#[test]
fn a_folder_that_cannot_be_listed_is_named() {
    let sandbox = repository(&[]);
    // A path that is too long stops root too, which permissions do not.
    sandbox.sh("mkdir deep; name=$(printf %0200d 0)
        for n in $(seq 25); do mkdir next; mv deep next/$name; mv next deep; done");
    for (tool, arguments, field) in [
        ("search", json!({"pattern": "oak"}), "unreadable"),
        ("find_routes", json!({}), "unreadable"),
        ("bindings", json!({}), "problems"),
    ] {
        let result = ok(&sandbox, tool, arguments);
        let first = result[field][0].as_str().unwrap_or_default();
        assert!(first.starts_with("deep/"), "{result}");
    }
}
