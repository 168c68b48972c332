//! Two users of one NATS server, with the permissions that the documentation gives.

use async_nats::jetstream::consumer::push::OrderedConfig;
use async_nats::{ConnectOptions, Event};
use futures::StreamExt;
use tokio::sync::mpsc;

use super::nats::{Nats, SMALL_STORE, scan_of};
use super::{Served, client, configured, in_repository, scan};
use crate::Folder;

struct Group {
    nats: Nats,
    worker: Served,
    folder: Folder,
}

impl Group {
    /// Starts a server with the page's configuration, after `edit`, and a worker.
    fn start(edit: impl Fn(&str) -> String) -> Self {
        let page = std::fs::read_to_string(in_repository("docs/running.md")).unwrap();
        let block = page.split_once("```conf\n").unwrap().1.split_once("```").unwrap().0;
        let folder = configured(SMALL_STORE).and("nats.conf", edit(block));
        let nats = Nats::start(&format!("-c {}", folder.path("nats.conf").display()));
        let worker = folder.serve(&format!("--nats {}", signed(&nats, "worker")));
        Self { nats, worker, folder }
    }
}

fn signed(nats: &Nats, user: &str) -> String {
    nats.url.replace("//", &format!("//{user}:{user}-password@"))
}

#[tokio::test(flavor = "multi_thread")]
async fn one_user_can_read_neither_the_answers_nor_the_stored_frames_of_another() {
    let Group { nats, worker, .. } = &Group::start(str::to_owned);
    let (errors, mut refusals) = mpsc::unbounded_channel();
    let bob = ConnectOptions::with_user_and_password("bob".into(), "bob-password".into())
        .custom_inbox_prefix("_INBOX.bob")
        .event_callback(move |event| {
            if let Event::ServerError(error) = event {
                let _ = errors.send(error.to_string());
            }
            async {}
        });
    let bob = bob.connect(&nats.url).await.unwrap();
    for subject in ["_INBOX.>", "_INBOX.ann.>", "cl-actors.run"] {
        let _refused = bob.subscribe(subject).await.unwrap();
        assert!(refusals.recv().await.unwrap().contains(subject));
    }
    let store = async_nats::jetstream::new(bob.clone()).get_stream("OBJ_cl-actors").await.unwrap();
    let everything = OrderedConfig { deliver_subject: bob.new_inbox(), ..Default::default() };
    let mut stored = store.create_consumer(everything).await.unwrap().messages().await.unwrap();

    // Each of her values, and each of their maxima, has these bytes.
    let (secret, len) = (*b"ann's 42", 300_000);
    let values = vec![i64::from_le_bytes(secret); len];
    let request = scan(values.clone()).parameter("op", "max").parameter("inclusive", true);
    let ann = client(&signed(nats, "ann"), "").await;
    let watch = async {
        let mut seen = 0;
        while seen <= 8 * len + (512 << 10) {
            let message = stored.next().await.unwrap().unwrap();
            assert!(!message.payload.windows(8).any(|bytes| bytes == secret));
            seen += message.payload.len();
        }
    };
    // She goes on until he has seen more than one frame, since she deletes each when she is done.
    let ask = async {
        loop {
            let answer = ann.call(request.clone()).await.unwrap().take("scan").unwrap();
            assert_eq!(answer, values.clone().into());
        }
    };
    tokio::select! { () = watch => {}, () = ask => {} }
    for user in ["ann", "bob"] {
        assert_eq!(scan_of(&client(&signed(nats, user), "").await, 2, len).await, worker.worker);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_refused_permission_is_an_error_that_names_its_subject() {
    let Group { nats, worker, folder } =
        &Group::start(|conf| conf.replace("\"$O.cl-actors.>\",", ""));
    for (toml, len, words) in [
        ("[nats]\ninbox = 'bob'", 1, ["_INBOX.bob.", "nats.inbox"]),
        ("[nats]\ngroup = 'other'", 1, ["other.run", "allow"]),
        ("", 300_000, ["$O.cl-actors.", "allow"]),
    ] {
        let ann = client(&signed(nats, "ann"), toml).await;
        let error = ann.call(scan(vec![1; len])).await.unwrap_err();
        let is_clear = words.iter().all(|word| error.to_string().contains(word));
        assert!(error.kind() == "forbidden" && is_clear, "{error:?}");
    }
    assert_eq!(scan_of(&client(&signed(nats, "ann"), "").await, 2, 10).await, worker.worker);
    crate::Run::of(&mut folder.serve_command(&format!("--nats {}", signed(nats, "bob"))))
        .fails(&["cannot join", "Permissions Violation"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_user_with_a_point_in_the_name_has_an_inbox_of_its_own() {
    let Group { nats, worker, .. } = &Group::start(|conf| {
        conf.replace("user: ann,", "user: \"ann.lee@x.org\",")
            .replace("_INBOX.ann.", "_INBOX.ann%2Elee@x%2Eorg.")
            .replace("_INBOX.bob.", "_INBOX.team.bob.")
    });
    let ann = client(&nats.url.replace("//", "//ann.lee%40x.org:ann-password@"), "").await;
    let bob = client(&signed(nats, "bob"), "[nats]\ninbox = 'team.bob'").await;
    for user in [ann, bob] {
        assert_eq!(scan_of(&user, 2, 300_000).await, worker.worker);
    }
}
