//! A transport that the toolkit does not have, written from the public API: each message follows its
//! length.
#![cfg(test)]

use grove_mcp::prelude::*;
use grove_mcp::{Value, json};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, DuplexStream, duplex, split};
use tokio::time::timeout;

use crate::line::{PATIENCE, built};
use crate::server;

async fn read_frame(stream: &mut (impl AsyncRead + Unpin)) -> Option<Vec<u8>> {
    let mut frame = vec![0; stream.read_u16().await.ok()?.into()];
    stream.read_exact(&mut frame).await.ok()?;
    Some(frame)
}

async fn write_frame(stream: &mut (impl AsyncWrite + Unpin), text: &str) {
    stream
        .write_u16(text.len().try_into().unwrap())
        .await
        .unwrap();
    stream.write_all(text.as_bytes()).await.unwrap();
}

async fn serve(server: Server, stream: DuplexStream) {
    let (mut input, mut output) = split(stream);
    let connection = server.connect(Caller::new("framed"));
    let reading = async {
        while let Some(frame) = read_frame(&mut input).await {
            connection.receive(frame).await;
        }
        connection.close().await;
    };
    let writing = async {
        while let Some(message) = connection.next_message().await {
            write_frame(&mut output, &message).await;
        }
    };
    tokio::join!(reading, writing);
}

#[grove_tool(tier = "write")]
async fn sign(context: &Context) -> String {
    context.progress(1.0, None, "signing");
    format!("signed by {}", context.caller().id())
}

async fn exchange(stream: &mut DuplexStream, message: Option<Value>) -> Value {
    if let Some(mut message) = message {
        message["jsonrpc"] = "2.0".into();
        write_frame(stream, &format!("{message:#}")).await;
    }
    let frame = timeout(PATIENCE, read_frame(stream)).await;
    serde_json::from_slice(&frame.expect("no frame comes").unwrap()).unwrap()
}

#[tokio::test]
async fn it_carries_calls_questions_progress_and_errors() {
    let (mut stream, far) = duplex(64);
    let serving = tokio::spawn(serve(built(server().tool::<sign>()), far));
    let hello = json!({
        "protocolVersion": "2025-11-25",
        "capabilities": {"elicitation": {}},
        "clientInfo": {"name": "framed", "version": "0"},
    });
    let reply = exchange(
        &mut stream,
        Some(json!({"id": 1, "method": "initialize", "params": hello})),
    )
    .await;
    assert_eq!(reply["result"]["serverInfo"]["name"], "test");

    let params = json!({"name": "sign", "_meta": {"progressToken": "p"}});
    let question = exchange(
        &mut stream,
        Some(json!({"id": 2, "method": "tools/call", "params": params})),
    )
    .await;
    assert_eq!(question["method"], "elicitation/create");
    let yes = json!({"id": question["id"], "result": {"action": "accept"}});
    assert_eq!(
        exchange(&mut stream, Some(yes)).await["params"]["message"],
        "signing"
    );
    assert_eq!(
        exchange(&mut stream, None).await["result"]["content"][0]["text"],
        "signed by framed"
    );

    write_frame(&mut stream, "{").await;
    assert_eq!(exchange(&mut stream, None).await["error"]["code"], -32700);
    stream.shutdown().await.unwrap();
    serving.await.unwrap();
    assert_eq!(read_frame(&mut stream).await, None);
}
