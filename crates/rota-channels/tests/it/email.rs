//! What needs no TLS. The interop suite has the rest, against a real server.

use std::sync::Arc;

use rota_core::ports::Channel;
use serde_json::json;
use tokio::io::{AsyncBufReadExt as _, AsyncWriteExt as _, BufReader};
use tokio::net::TcpListener;

use crate::service::*;

fn email(host: &str, port: u16, tls: &str) -> Result<Arc<dyn Channel>, String> {
    let (from, to) = ("rota <rota@a.test>", "ada@a.test");
    build("email", json!({"host": host, "port": port, "tls": tls, "from": from, "to": to}))
}

/// Serves one connection, gives `verdict` on each recipient, and returns all that it heard.
async fn serve(listener: TcpListener, verdict: &str) -> String {
    let (input, mut output) = listener.accept().await.unwrap().0.into_split();
    let (mut lines, mut heard, mut in_data) = (BufReader::new(input).lines(), String::new(), false);
    output.write_all(b"220 ready\r\n").await.unwrap();
    while let Ok(Some(line)) = lines.next_line().await {
        heard += &format!("{line}\n");
        let reply = match line.as_str() {
            "." => "250 taken",
            _ if in_data => continue,
            "DATA" => "354 go on",
            line if line.starts_with("RCPT") => verdict,
            _ => "250 fine",
        };
        in_data = line == "DATA";
        _ = output.write_all(format!("{reply}\r\n").as_bytes()).await;
    }
    heard
}

async fn mail(tls: &str, verdict: &str, name: &str) -> (Option<(bool, String)>, String) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let email = email("127.0.0.1", listener.local_addr().unwrap().port(), tls).unwrap();
    let mut notice = result("**Hi** <script>\n.\nBcc: eve@a.test");
    notice["plan"]["name"] = name.into();
    let (sent, heard) =
        tokio::join!(deliver(&*email, &notice, None, None), serve(listener, verdict));
    (sent.err().map(|fault| (fault.passes, fault.message)), heard)
}

#[tokio::test]
async fn neither_a_name_nor_a_result_can_add_a_header() {
    let (fault, heard) = mail("none", "250 fine", "Digest\r\nBcc: eve@a.test").await;
    let (headers, body) = heard.split_once("\n\n").unwrap();
    assert_eq!((fault, headers.matches("RCPT").count()), (None, 1));
    assert!(
        !headers.contains("\nBcc") && headers.contains("Message-ID: <msg_1@a.test>"),
        "{headers}"
    );
    assert!(body.replace("=\n", "").contains("<b>Hi</b> &lt;script&gt;"), "{body}");
}

#[tokio::test]
async fn only_a_4xx_is_tried_again() {
    for (verdict, passes) in [("451 hunter2", true), ("550 hunter2", false)] {
        let fault = mail("none", verdict, "Digest").await.0.unwrap();
        assert!(
            fault.0 == passes && fault.1.contains(&verdict[..3]) && !fault.1.contains("hunter2")
        );
    }
}

#[test]
fn only_a_relay_on_this_machine_may_go_without_tls() {
    assert!(email("smtp.a.test", 25, "none").err().unwrap().starts_with("tls:"));
}
