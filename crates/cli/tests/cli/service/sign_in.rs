//! NATS's ways to sign in, beside a user and a password.

use data_encoding::BASE64URL_NOPAD;
use nkeys::KeyPair;
use serde_json::{Value, json};

use super::configured;
use super::nats::{Nats, SMALL_STORE};
use crate::Folder;

/// With these keys of `[nats]`.
fn signing_in(keys: &str) -> Folder {
    configured(&[SMALL_STORE, keys].concat()).and("x", "3 1 4").and("stranger.toml", "")
}

/// Starts a server with this configuration, which must turn a stranger away and serve the folder's.
#[track_caller]
fn admits_only(folder: Folder, server: &str, signed: impl Fn(&str) -> String) {
    let folder = folder.and("nats.conf", server);
    let mut nats = Nats::start(&format!("-c {}", folder.path("nats.conf").display()));
    let scan = |url: &str, file| folder.run(&format!("scan x --remote {url} --config {file}"));
    scan(&nats.url, "stranger.toml").fails(&["cannot connect to NATS"]);
    nats.url = signed(&nats.url);
    let _worker = nats.worker(&folder);
    scan(&nats.url, "service.toml").prints("0 3 4");
}

#[test]
fn a_token_goes_in_the_url() {
    let server = "authorization { token: sesame }";
    admits_only(signing_in(""), server, |url| url.replace("//", "//sesame@"));
}

#[test]
fn an_nkey_comes_from_its_file() {
    let user = KeyPair::new_user();
    let folder = signing_in("nkey_file = 'user.nk'").and("user.nk", user.seed().unwrap() + "\n");
    let server = format!("authorization {{ users: [{{ nkey: {} }}] }}", user.public_key());
    admits_only(folder, &server, str::to_owned);
}

#[test]
fn a_client_certificate_comes_from_its_files() {
    let trust = "[client]\nca_file = 'cert.pem'";
    let folder = signing_in(&format!("tls_certificate = 'cert.pem'\ntls_key = 'key.pem'\n{trust}"))
        .and("stranger.toml", trust);
    folder.make_certificate();
    let (cert, key) = (folder.path("cert.pem"), folder.path("key.pem"));
    let server = format!(
        "tls {{ cert_file: {cert:?}, key_file: {key:?}, ca_file: {cert:?}, verify: true }}"
    );
    admits_only(folder, &server, |url| url.replace("nats:", "tls:"));
}

fn jwt(issuer: &KeyPair, subject: &KeyPair, claims: Value) -> String {
    let part = |value: Value| BASE64URL_NOPAD.encode(value.to_string().as_bytes());
    let header = part(json!({"typ": "JWT", "alg": "ed25519-nkey"}));
    let body =
        part(json!({"iss": issuer.public_key(), "sub": subject.public_key(), "nats": claims}));
    let signed = format!("{header}.{body}");
    format!("{signed}.{}", BASE64URL_NOPAD.encode(&issuer.sign(signed.as_bytes()).unwrap()))
}

#[test]
fn an_operator_s_credentials_come_from_their_file() {
    let (operator, user) = (KeyPair::new_operator(), KeyPair::new_user());
    let (system, account) = (KeyPair::new_account(), KeyPair::new_account());
    let limits = json!({"subs": -1, "data": -1, "payload": -1, "conn": -1});
    let of_account = |account: &KeyPair| {
        let claims = json!({"type": "account", "version": 2, "limits": limits});
        format!("{}: {:?}", account.public_key(), jwt(&operator, account, claims))
    };
    let server = format!(
        "operator: {:?}\nsystem_account: {}\nresolver: MEMORY\nresolver_preload: {{ {}, {} }}",
        jwt(&operator, &operator, json!({"type": "operator", "version": 2})),
        system.public_key(),
        of_account(&system),
        of_account(&account),
    );
    let claims = json!({"type": "user", "version": 2, "subs": -1, "data": -1, "payload": -1});
    let block = |name, text| format!("-----BEGIN {name}-----\n{text}\n------END {name}------\n");
    let credentials = block("NATS USER JWT", jwt(&account, &user, claims))
        + &block("USER NKEY SEED", user.seed().unwrap());
    let folder = signing_in("credentials_file = 'user.creds'").and("user.creds", credentials);
    admits_only(folder, &server, str::to_owned);
}
