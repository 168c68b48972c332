//! Who may call.

use cl_actors_service::{Client, Server, Settings, Token};

use crate::{Served, fails, output, relaxed, scan};

const TOKEN: &str = "a-token-for-the-tests";

#[test]
fn an_address_beyond_loopback_needs_a_token() {
    let mut settings = Settings::from_toml("service.listen = '0.0.0.0:0'").unwrap();
    fails(Server::check(&settings), "invalid", "needs a token");
    settings.token = Token::new(TOKEN).ok();
    Server::check(&settings).unwrap();
    assert!(!format!("{settings:?}").contains(TOKEN));
    fails(Token::new("short"), "invalid", "16");
    fails(
        Server::check(&Settings::from_toml("service.tls_key = 'key.pem'").unwrap()),
        "invalid",
        "both",
    );
}

#[tokio::test]
async fn with_a_token_only_the_probes_are_open() {
    let mut settings = relaxed(Settings::default());
    settings.token = Token::new(TOKEN).ok();
    let served = Served::start(&settings).await;
    assert_eq!(output::<i64>(served.client.call(scan(vec![1, 2])).await, "scan"), [0, 1]);
    for line in [
        "GET /v2",
        "GET /metrics",
        "GET /v2/models/scan",
        "POST /v2/models/scan/infer",
        "POST /frame",
    ] {
        served.ask(line, "", b"").await.refuses(401, "needed");
        served
            .ask(line, &format!("Authorization: Bearer {TOKEN}x\r\n"), b"")
            .await
            .refuses(401, "wrong");
    }
    assert_eq!(served.ask("GET /v2/health/ready", "", b"").await.json()["ready"], true);
    let named = format!("Host: gpu.example\r\nAuthorization: bearer {TOKEN}\r\n");
    assert_eq!(served.ask("GET /v2", &named, b"").await.json()["name"], "cl-actors");

    settings.token = None;
    let stranger = Client::connect(&format!("http://{}", served.address), &settings).await.unwrap();
    fails(stranger.call(scan(vec![1; 1 << 20])).await, "unauthorized", "CL_ACTORS_TOKEN");
}

#[tokio::test]
async fn a_web_page_cannot_drive_it() {
    let served = Served::with("").await;
    let body =
        br#"{"inputs": [{"name": "values", "shape": [1], "datatype": "INT64", "data": [1]}]}"#;
    let line = "POST /v2/models/scan/infer";
    for header in [
        "Origin: https://page.example",
        "Origin: null",
        "Origin: http://localhost",
        "Sec-Fetch-Site: cross-site",
    ] {
        served.ask(line, &format!("{header}\r\n"), body).await.refuses(403, "web pages");
    }
    for host in ["page.example", "localhost.page.example:8000", "127.0.0.1.page.example"] {
        served.ask(line, &format!("Host: {host}\r\n"), body).await.refuses(403, "Host");
    }
    for header in ["Host: 127.0.0.1:1", "Host: [::1]:1", "Host: LOCALHOST", "Sec-Fetch-Site: none"]
    {
        assert_eq!(served.ask(line, &format!("{header}\r\n"), body).await.status, 200, "{header}");
    }
}
