//! Starting, probes, backups, and the sandbox.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;
use std::thread;

use mycelium_sandbox::Client;
use reqwest::Method;

use crate::site::{Site, at, is_signed_in};

#[tokio::test]
async fn it_starts_with_heartwoods_three_variables_and_makes_a_private_key() {
    let mut site = Site::prepare().await;
    site.variables
        .retain(|name, _| name.starts_with("HEARTWOOD"));
    site.grove.world().down.insert("heartwood");
    let client = Client::register(&site.add_replica().await).await.unwrap();
    for path in ["/health", "/ready"] {
        let probe = client
            .request(Method::GET, path)
            .header("host", "balancer.example");
        assert_eq!(probe.send().await.unwrap().status(), 200);
    }
    let key = site
        .folder
        .path()
        .join("mycelium.db.key")
        .metadata()
        .unwrap();
    assert_eq!(key.permissions().mode() & 0o777, 0o600);

    site.grove.world().down.clear();
    let robin = client.sign_in("robin").await.unwrap();
    site.kill(0);
    // As an editor saves a key that is pasted back from a backup.
    let file = site.folder.path().join("mycelium.db.key");
    let text = std::fs::read_to_string(&file).unwrap();
    std::fs::write(file, format!("\u{feff}{}\r\n", text.trim())).unwrap();
    assert!(is_signed_in(&at(&site.add_replica().await, &robin)).await);
}

#[tokio::test]
async fn a_broken_database_is_not_ready_and_signs_nobody_out() {
    let (site, client) = Site::start(&[]).await;
    let robin = client.sign_in("robin").await.unwrap();
    site.execute("DROP TABLE schema_versions; DROP TABLE tokens")
        .await;
    assert_eq!(
        client
            .request(Method::GET, "/ready")
            .send()
            .await
            .unwrap()
            .status(),
        503
    );
    assert_eq!(
        robin
            .send("tools/list", serde_json::json!({}))
            .await
            .unwrap_err()
            .to_string(),
        "503"
    );
}

#[tokio::test]
async fn what_keeps_it_from_starting_is_named() {
    let (site, _) = Site::start(&[]).await;
    site.execute("INSERT INTO schema_versions VALUES (99)")
        .await;
    for (name, value, cause) in [
        ("HEARTWOOD_CLIENT_ID", " ", "HEARTWOOD_CLIENT_ID is not set"),
        ("LATTICE_URL", "lattice.example", "LATTICE_URL has to start"),
        ("COOKIE_ENCRYPTION_KEY", "short", "32 characters"),
        ("COOKIE_ENCRYPTION_KEY", "a,b", "cannot have a comma"),
        ("DATABASE_URL", "mysql://a", "DATABASE_URL has to be"),
        ("MYCELIUM_CALLS_PER_MINUTE", "0", "of 1 or more"),
        ("RINGS_URL", "", "has version 99"),
    ] {
        let output = site.command().env(name, value).output().unwrap();
        let text = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && text.contains(cause), "{text}");
    }
}

#[test]
fn the_sandbox_signs_in_writes_a_post_and_reads_it_back() {
    let sandbox = Path::new(env!("CARGO_BIN_EXE_mycelium")).with_file_name("examples/sandbox");
    let output = Command::new(sandbox)
        .arg("--once")
        .env_clear()
        .output()
        .unwrap();
    assert!(
        String::from_utf8_lossy(&output.stdout).contains("The oak is *green*."),
        "{output:?}"
    );
}

#[tokio::test]
async fn a_backlog_larger_than_rings_takes_at_once_still_arrives() {
    let (site, _) = Site::start(&[]).await;
    // The stand-in refuses a body of over 2 MB.
    let row = format!("('\"{}\"')", "a".repeat(100_000));
    site.execute(&format!(
        "INSERT INTO outbox (event) VALUES {}",
        [&*row; 30].join(",")
    ))
    .await;
    crate::site::eventually("all arrive", async || {
        (site.grove.world().events.len() == 30).then_some(())
    })
    .await;
}

#[tokio::test]
async fn a_backup_restores_sign_ins_with_its_key_and_clients_without_it() {
    let mut site = Site::prepare().await;
    site.variables.remove("DATABASE_URL");
    let client = Client::register(&site.add_replica().await).await.unwrap();
    let robin = client.sign_in("robin").await.unwrap();
    let backup = site.folder.path().join("backup.db");
    site.execute(&format!("VACUUM INTO '{}'", backup.display()))
        .await;
    site.execute("DELETE FROM grants").await;
    assert!(!is_signed_in(&robin).await);

    site.set("DATABASE_URL", "sqlite:backup.db");
    assert!(is_signed_in(&at(&site.add_replica().await, &robin)).await);

    site.set("COOKIE_ENCRYPTION_KEY", &"another key ".repeat(3));
    let robin = at(&site.add_replica().await, &robin);
    assert!(!is_signed_in(&robin).await);
    assert!(is_signed_in(&robin.client.sign_in("robin").await.unwrap()).await);
}

#[tokio::test]
async fn a_database_that_declines_the_required_tls_is_told_nothing() {
    const SSL_REQUEST: [u8; 8] = [0, 0, 0, 8, 4, 210, 22, 47];
    // With `hostaddr`, a name is not looked up.
    for (host, option) in [
        ("127.0.0.1", "sslmode=require"),
        ("database.example", "hostaddr=127.0.0.1"),
    ] {
        let database = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = database.local_addr().unwrap().port();
        let heard = thread::spawn(move || {
            let (mut stream, _) = database.accept().unwrap();
            let mut heard = Vec::new();
            stream.write_all(b"N").unwrap();
            stream.read_to_end(&mut heard).unwrap();
            heard
        });

        let mut site = Site::prepare().await;
        site.set(
            "DATABASE_URL",
            &format!("postgres://robin@{host}:{port}/oak?{option}"),
        );
        let output = site.command().output().unwrap();
        let text = String::from_utf8_lossy(&output.stderr);
        assert!(text.contains("does not support TLS"), "{text}");
        assert_eq!(heard.join().unwrap(), SSL_REQUEST);
    }
}
