use serde_json::json;

use super::{ok, refused, repository};
use crate::sandbox::{Sandbox, column};

fn names(sandbox: &Sandbox) -> String {
    column(&ok(sandbox, "packages_list", json!({}))["packages"], "name").join(" ")
}

#[test]
fn every_spelling_of_the_globs_gives_the_same_members() {
    let declarations = [
        (
            "pnpm-workspace.yaml",
            "packages:\n  - libs/**\n  - '!**/old/**'\n  - apps/*\n",
        ),
        (
            "pnpm-workspace.yaml",
            "\u{feff}# ours\r\n\r\npackages: ['./libs/**', \"apps/*/\", '!libs/old'] # all\r\n",
        ),
        (
            "package.json",
            "\u{feff}{\"workspaces\": [\"{apps,libs/deep}/*\"]}\r\n",
        ),
        (
            "package.json",
            r#"{"workspaces": {"packages": ["apps/web", "libs/*/*", "apps/*"]}}"#,
        ),
    ];
    for declaration in declarations {
        let mut sandbox = repository(&[
            declaration,
            ("apps/web/package.json", "{}"),
            ("apps/web/nested/package.json", "{}"),
            ("libs/deep/ui/package.json", r#"{"name": "@grove/ui"}"#),
            ("libs/node_modules/dependency/package.json", "{}"),
            ("libs/old/package.json", "{}"),
            ("packages/unlisted/package.json", "{}"),
        ]);
        sandbox.cwd.push("apps/web");
        assert_eq!(names(&sandbox), "web @grove/ui", "{declaration:?}");
    }
}

#[test]
fn pnpms_other_settings_are_passed_over_however_deep() {
    let deep = "- ".repeat(100_000);
    let settings = format!("a: packages\nb: {{packages: [x]}}\nc:\n{deep}x\npackages: [web]");
    let sandbox = repository(&[
        ("pnpm-workspace.yaml", &settings),
        ("web/package.json", "{}"),
    ]);
    assert_eq!(names(&sandbox), "web");
}

#[test]
fn no_member_lies_outside_the_repository() {
    let sandbox = repository(&[
        (
            "package.json",
            r#"{"workspaces": ["../out/*", "link/*", "apps/*"]}"#,
        ),
        ("apps/web/package.json", "{}"),
        ("../out/stranger/package.json", "{}"),
    ]);
    sandbox.sh("ln -s ../out link; ln -s ../../out/stranger apps/link");
    assert_eq!(names(&sandbox), "web");
}

#[test]
fn a_workspace_above_the_repository_is_not_ours() {
    let sandbox = repository(&[("../package.json", r#"{"workspaces": ["*"]}"#)]);
    refused(&sandbox, "packages_list", json!({}), "not_a_workspace");
    sandbox.write("package.json", r#"{"name": "alone"}"#);
    assert_eq!(names(&sandbox), "alone");
}

#[test]
fn the_manager_is_the_declared_one_or_else_the_lock_files() {
    let cases = [
        (
            r#"{"packageManager": "yarn@4.1.0"}"#,
            "pnpm-lock.yaml",
            "yarn",
        ),
        (r#"{"packageManager": "./other@1"}"#, "bun.lock", "bun"),
        ("{}", "pnpm-workspace.yaml", "pnpm"),
        ("{}", "yarn.lock", "yarn"),
        ("{}", "package-lock.json", "npm"),
    ];
    for (manifest, file, manager) in cases {
        let sandbox = repository(&[("package.json", manifest), (file, "")]);
        assert_eq!(
            ok(&sandbox, "packages_list", json!({}))["package_manager"],
            manager
        );
    }
}

#[test]
fn a_broken_file_is_named_with_its_fault() {
    let cases = [
        ("package.json", "{\n\"name\" 1}", "line 2"),
        ("package.json", r#"{"workspaces": "apps/*"}"#, "not a list"),
        ("pnpm-workspace.yaml", "packages: apps/*", "not a list"),
        ("pnpm-workspace.yaml", "packages:\n  - 'apps", "line 2"),
    ];
    for (file, content, fault) in cases {
        let sandbox = repository(&[(file, content)]);
        let message = refused(&sandbox, "packages_list", json!({}), "invalid_file");
        assert!(
            message.contains(file) && message.contains(fault),
            "{message}"
        );
    }
}

#[test]
fn a_broken_member_leaves_the_others_usable() {
    let mut sandbox = repository(&[
        ("package.json", r#"{"workspaces": ["apps/*"]}"#),
        ("apps/bad/package.json", "{,"),
        ("apps/web/package.json", "{}"),
    ]);
    for folder in ["apps", "bad"] {
        sandbox.cwd.push(folder);
        assert_eq!(names(&sandbox), "web");
        let problem = &ok(&sandbox, "packages_list", json!({}))["unreadable"][0];
        assert!(problem.as_str().unwrap().contains("bad/package.json"));
    }
    for (package, code) in [
        ("web", "no_script"),
        ("bad", "invalid_file"),
        ("", "invalid_file"),
    ] {
        refused(
            &sandbox,
            "test_run",
            json!({"package": package, "confirm": true}),
            code,
        );
    }
    refused(&sandbox, "ci", json!({"confirm": true}), "invalid_file");
}
