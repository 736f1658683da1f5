//! Writes a finding as a transcript, for `grove-conformance replay`.

use std::path::{Path, PathBuf};
use std::{fs, io};

use serde_json::Value;
use sha2::{Digest, Sha256};

use super::trial::{Finding, Trial};
use crate::{Rule, TestClient};

/// Beside the test program unless a folder is given, which keeps it out of the author's sources.
pub(super) fn write(
    folder: Option<&Path>,
    client: &TestClient,
    trial: &Trial,
    finding: &Finding,
) -> io::Result<PathBuf> {
    let folder = match folder {
        Some(folder) => folder.to_owned(),
        None => std::env::current_exe()?.with_file_name("fuzz-findings"),
    };
    let text = text(client, trial, finding);
    let label = trial.subject.label();
    let name = label.replace(|it: char| !it.is_ascii_alphanumeric() && it != '_', "-");
    let hash = String::from_iter(
        Sha256::digest(&text)[..4]
            .iter()
            .map(|it| format!("{it:02x}")),
    );
    let path = folder.join(format!("{name:.80}-{hash}.transcript"));
    fs::create_dir_all(folder)?;
    fs::write(&path, text)?;
    Ok(path)
}

fn text(client: &TestClient, trial: &Trial, finding: &Finding) -> String {
    let (method, params) = trial.request();
    let summary = format!("{} {}", trial.subject.label(), finding.fault);
    let mut lines = vec![
        "transcript 1".to_owned(),
        format!("# Found by the argument fuzzer: {}.", summary.replace(char::is_control, " ")),
        "# Once that is mended, keep it as a test: remove any reply below, and replay with --bless.".to_owned(),
        format!("revisions {}", client.revision.name()),
        "ignore notifications/message notifications/progress".to_owned(),
    ];
    let tool = trial.subject.tool();
    if let Some(entry) = tool.filter(|it| it.rule != it.spec.tier.rules()[0]) {
        // The test may have set a rule that the program does not have.
        lines.push(format!("args --rule {}={}", entry.spec.tier, entry.rule));
    }
    let is_asked = trial.approved && tool.is_some_and(|entry| entry.rule == Rule::Ask);
    if is_asked {
        lines.push(r#"capabilities {"elicitation": {}}"#.to_owned());
    }
    lines.push(String::new());
    lines.push(match tool {
        Some(_) => format!(
            "call {} {}",
            literal(&params["name"]),
            literal(&params["arguments"])
        ),
        None => format!("request {method} {}", literal(&params)),
    });
    if is_asked {
        lines.push("asked elicitation/create {...}".to_owned());
        lines.push(r#"answer {"action": "accept"}"#.to_owned());
    }
    // Either way the replay fails for now: on a call that should succeed, or for want of a reply.
    lines.extend(finding.call_failed.then(|| match tool {
        Some(_) => r#"returns "{{_}}""#.to_owned(),
        None => "result {...}".to_owned(),
    }));
    lines.join("\n") + "\n"
}

/// In compact JSON, `{{` occurs only inside strings, where it would start a placeholder.
fn literal(value: &Value) -> String {
    value.to_string().replace("{{", "{{!")
}
