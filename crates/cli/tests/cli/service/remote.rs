//! Clients in other processes.

use std::process::Command;

use super::{Served, configured};
use crate::{Folder, Run};

const DATA: &str = "[data.ids]\nfile = 'table.csv'\nkind = 'sorted'\ncolumn = 'id'\n[data.weights]\nfile = 'matrix'\nkind = 'matrix'\ntype = 'f32'\n";

/// Files for [`every_option_gives_the_same`].
pub fn with_files() -> Folder {
    let folder = configured(DATA)
        .and("table.csv", "id,x\n1,0.1\n4,-2.5\n9,1e9\n")
        .and("matrix", "1 2 3\n4 5 6\n")
        .and("three", "3 1 2")
        .and("two", "1 -1")
        .and("empty", "")
        .and("huge", "9223372036854775807 1 1")
        .and("german", "Titel\n1.000,5;2;3\n")
        .and("diagonals", "2 1\n3 0.5\n4\n");
    folder.numpy(
        r#"
random = np.random.default_rng(1)
# Long enough that here they go in chunks, and that the keys make the array resident.
np.save("long", random.lognormal(0, 5, 4_500_000).astype("f4"))
np.save("keys", random.integers(0, 12, 1_100_000))
np.save("columns", np.asfortranarray(random.random((70, 3), "f4")))
"#,
    );
    folder
}

pub fn every_option_gives_the_same(folder: &Folder, url: &str) {
    let succeeding = [
        "scan three",
        "scan empty",
        "scan three --inclusive --init -7",
        "scan three --op min --type f32",
        "scan three --type u32 --timeout 300",
        "scan table.csv --column x --op max --init 0.1",
        "scan german --skip 1 --separator semicolon --decimal comma",
        "scan matrix --axis 0",
        "scan columns.npy --axis 1 --inclusive",
        "scan long.npy --inclusive -o out.npy",
        "matvec matrix three",
        "matvec matrix two --transpose --type f32",
        "matvec columns.npy table.csv --column x -o out.csv",
        "eigen three two",
        "eigen diagonals --range 1.. --tolerance 0.1",
        "eigen diagonals --above 1.5 --up-to 4 --type f32",
        "search table.csv three --column id",
        "search table.csv keys.npy --column id -o out.npy",
        "reduce three",
        "reduce empty",
        "reduce table.csv --column x --op min",
        "reduce long.npy",
        "reduce long.npy --op max --index",
        "sort three --descending",
        "sort table.csv --column x --indices",
        "run select values=three flags=three",
        "run run_lengths values=three -o lengths=-",
        "run sort_with_values keys=three values=three -o sorted_values=-",
        "run softmax scores=three -p temperature=2.5",
        "run matvec vector=two -p matrix=weights -p transpose=true --type f32",
        "run search keys=three -p sorted=ids -o found=out.npy -o upper=-",
    ];
    let failing = [
        "scan huge",
        "matvec matrix huge",
        "eigen three three",
        "search three two",
        "reduce empty --op max",
        "run softmax scores=empty",
        "run fft",
    ];
    for (code, arguments) in
        succeeding.map(|words| (0, words)).into_iter().chain(failing.map(|words| (1, words)))
    {
        let result = |remote: &str| {
            let Run { code, stdout, stderr } =
                folder.run(&format!("{arguments} --config service.toml {remote}"));
            let mut written = Vec::new();
            for path in ["out.npy", "out.csv"]
                .map(|name| folder.path(name))
                .iter()
                .filter(|path| path.exists())
            {
                written.extend(std::fs::read(path).unwrap());
                std::fs::remove_file(path).unwrap();
            }
            ((code, stdout, stderr), written)
        };
        let (here, there) = (result(""), result(&format!("--remote {url}")));
        assert_eq!(here.0, there.0, "{arguments}");
        assert!(here.0.0 == Some(code) && here.1 == there.1, "{arguments}: {:?}", here.0);
    }
}

#[test]
fn every_option_gives_the_same_over_http() {
    let folder = with_files();
    let served = folder.serve("");
    every_option_gives_the_same(&folder, &served.url);
    assert!(served.has_metric("cl_actors_resident_bytes 0"));

    let mut no_driver = folder.command(&format!("scan three --remote {}", served.url));
    Run::of(no_driver.env_remove("OCL_ICD_FILENAMES").env("OCL_ICD_VENDORS", folder.path("none")))
        .prints("0 3 4");
    folder.run(&format!("scan three --device cpu --remote {}", served.url)).fails(&["--device"]);
    let handle = folder
        .run(&format!("run upload sorted=table.csv --column id --remote {}", served.url))
        .stdout;
    folder
        .run(&format!("run search keys=two -p sorted={handle} -o found=- --remote {}", served.url))
        .prints("1 0");
    let folder = folder.and("matrix", "1 2\n3 4");
    let remote = |words: String| folder.run(&format!("{words} --remote {}", served.url));
    let matrix = remote("run upload values=matrix".to_owned()).stdout;
    let sums = remote(format!("run reduce -p axis=1 -p keep=true -p values={matrix}")).stdout;
    remote(format!("run download -p values={sums}")).prints("3 7");
}

#[test]
fn run_reaches_the_operations_that_have_no_command() {
    let folder = Folder::with("x", "7 7 2 7").and("flags", "0 1 1 0").and("offsets", "0 1 4");
    folder.run("run select values=x flags=flags").prints("7 2");
    folder.run("run unique values=x").prints("7 2 7");
    folder.run("run run_lengths values=x -o lengths=-").prints("2 1 1");
    folder.run("run sort_with_values keys=x values=flags -o sorted_values=-").prints("1 0 1 0");
    folder.run("run segmented_scan values=x offsets=offsets -p inclusive=true").prints("7 7 9 16");
}

#[test]
fn real_clients_get_right_answers_and_readable_errors() {
    let folder = configured("");
    folder.real_clients(&folder.serve(""));
}

#[test]
fn tls_and_a_token_protect_a_service() {
    let folder =
        configured("tls_certificate = 'cert.pem'\ntls_key = 'key.pem'\ntoken_file = 'token'")
            .and("token", "a-token-for-the-tests\n")
            .and("client.toml", "client.ca_file = 'cert.pem'")
            .and("x", "3 1 4");
    folder.make_certificate();
    let served @ Served { url, process, .. } = &folder.serve("");
    folder.client_script("grpc_over_tls", served, "grpc");
    let scan = |options: &str, token| {
        Run::of(folder.command(&format!("scan x {options}")).env("CL_ACTORS_TOKEN", token))
    };
    let trusting = format!("--remote {url} --config client.toml");
    scan(&trusting, "a-token-for-the-tests").prints("0 3 4");
    scan(&trusting, "").fails(&["token is needed"]);
    scan(&trusting, "another-token-altogether").fails(&["token is wrong"]);
    scan(&format!("--remote {url}"), "a-token-for-the-tests").fails(&["certificate"]);
    assert!(!process.log().contains("for-the-tests"));
}

/// The page's files are written out and its Python is run, as a reader would.
#[test]
fn the_tutorial_leads_to_a_served_kernel() {
    let page = std::fs::read_to_string(super::in_repository("docs/service.md")).unwrap();
    let block = |language: &str| {
        page.split_once(&format!("```{language}\n")).unwrap().1.split_once("```").unwrap().0
    };
    let folder = Folder::with("smooth.cl", block("c"))
        .and("service.toml", [super::RELAXED, block("toml")].concat());
    let served = folder.serve("");
    let script = block("python").replace("localhost:8000", served.address());
    Run::of(Command::new(super::triton_python()).args(["-c", &script])).prints("[2. 3. 5.]");
}

#[test]
fn the_examples_of_the_page_on_protocols_print_what_they_say() {
    let page = std::fs::read_to_string(super::in_repository("docs/protocols.md")).unwrap();
    let served = configured("shared_memory = true").serve("");
    let blocks = page.split("```python\n").skip(1).map(|rest| rest.split_once("```").unwrap().0);
    let run = |block: &str| {
        let script = (block.replace("localhost:8000", served.address()))
            .replace("/arrays", &format!("/cl-actors-{}", std::process::id()));
        let printed = block.lines().find(|line| line.starts_with("print")).unwrap();
        Run::of(Command::new(super::triton_python()).args(["-c", &script]))
            .prints(printed.split_once("# ").unwrap().1)
    };
    assert_eq!(blocks.map(run).count(), 2);
}
