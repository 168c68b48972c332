//! No call loses a file, and its outputs appear together.
#![cfg(unix)]

use std::fs::{self, File};
use std::os::unix::fs::symlink;

use crate::{Folder, Run};

impl Folder {
    /// Each file's name and content.
    fn snapshot(&self) -> Vec<(String, Option<Vec<u8>>)> {
        let entries = fs::read_dir(self.path("")).unwrap().map(Result::unwrap);
        let mut all: Vec<_> = entries
            .map(|entry| (entry.file_name().into_string().unwrap(), fs::read(entry.path()).ok()))
            .collect();
        all.sort();
        all
    }
}

#[test]
fn a_call_that_would_write_over_its_own_file_touches_nothing() {
    let config = "[data.ids]\nfile = 'ids'\nkind = 'sorted'\n\
                  [[pipelines.own.steps]]\nfile = 'own.cl'";
    let folder = Folder::with("in.csv", "1\n2\n")
        .and("keys", "1\n")
        .and("ids", "1\n")
        .and("own.cl", "// A kernel.")
        .and("own.toml", config)
        .and("out", "precious");
    symlink("in.csv", folder.path("soft")).unwrap();
    symlink("new", folder.path("dangling")).unwrap();
    symlink(".", folder.path("here")).unwrap();
    fs::hard_link(folder.path("in.csv"), folder.path("hard")).unwrap();
    let before = folder.snapshot();
    for call in [
        "scan in.csv --trace in.csv",
        "reduce in.csv --trace ./soft",
        "sort soft --trace hard",
        "scan - --trace in.csv",
        "search in.csv keys --trace here/keys",
        "matvec keys in.csv --trace in.csv",
        "eigen keys in.csv --trace in.csv",
        "run scan values=in.csv --trace in.csv",
        "scan in.csv -o out --trace out",
        "scan in.csv -o new --trace dangling",
        "devices --config own.toml --trace own.toml",
        "serve --config own.toml --trace own.toml",
        "scan in.csv --config own.toml -o own.toml",
        "scan in.csv --config own.toml --trace ids",
        "scan in.csv --config own.toml --trace own.cl",
        "run search sorted=in.csv keys=keys -o lower=out -o upper=out",
        "run search sorted=in.csv keys=keys -o lower=new -o upper=here/new",
    ] {
        let run = Run::of(folder.command(call).stdin(File::open(folder.path("in.csv")).unwrap()));
        assert_eq!(run.code, Some(2), "{call}: {}", run.stderr);
        run.says(&["is the same file as"]);
        assert_eq!(folder.snapshot(), before, "{call}");
    }
    let redirected = File::options().append(true).open(folder.path("out")).unwrap();
    assert_eq!(Run::of(folder.command("scan in.csv --trace out").stdout(redirected)).code, Some(2));
    assert_eq!(folder.snapshot(), before);
    folder.run("scan in.csv -o /dev/null --trace /dev/null").prints("");
}

#[test]
fn several_outputs_appear_together_or_not_at_all() {
    let folder = Folder::with("x", "1\n2\n").and("out.txt", "precious");
    let before = folder.snapshot();
    let search = |outputs: &str| folder.run(&format!("run search sorted=x keys=x {outputs}"));
    for (outputs, cause) in [
        ("-o lower=out.txt -o upper=no/such/u.txt", "no/such/u.txt"),
        ("-o lower=- -o found=new.txt -o upper=u.xlsx", "u.xlsx"),
        ("-o lower=out.txt -o upper=/dev/full", "/dev/full"),
        ("-o lower=out.txt --trace /dev/full", "/dev/full"),
    ] {
        search(outputs).fails(&[cause]);
        assert_eq!(folder.snapshot(), before, "{outputs}");
    }
    search("-o lower=out.txt -o upper=new.txt -o found=-").prints("1 1");
    assert_eq!([folder.text("out.txt"), folder.text("new.txt")], ["0\n1\n", "1\n2\n"]);
    assert_eq!(folder.snapshot().len(), 3);
}

#[test]
fn files_are_put_back_if_a_later_one_cannot_take_its_place() {
    Folder::with("x", "1\n2\n").and("a", "precious").numpy(
        r#"
import os, time
os.mkfifo("pipe")
for first, second in ["ab", "ba"]:
    words = f"run search sorted=x keys=x -o lower={first} -o upper={second} --trace pipe"
    child = subprocess.Popen([sys.argv[1], *words.split()], stderr=subprocess.PIPE)
    # The command waits for a reader of its trace, with both outputs written.
    while sum(name.startswith(".") and os.path.getsize(name) > 0 for name in os.listdir()) < 2:
        assert child.poll() is None
        time.sleep(0.01)
    os.mkdir("b")
    open("pipe").read()
    assert child.wait() == 1 and b"cannot write b" in child.stderr.read()
    os.rmdir("b")
    assert open("a").read() == "precious" and sorted(os.listdir()) == ["a", "pipe", "x"]
"#,
    );
}

#[test]
fn a_job_under_nohup_goes_on_after_a_hangup() {
    Folder::new().numpy(
        r#"
import io, os, signal, time
header = io.BytesIO()
np.lib.format.write_array_header_1_0(header, dict(descr="<i8", fortran_order=False, shape=(2**23,)))
for before, status in [(["nohup"], 0), ([], 130)]:
    restore = lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL)
    child = subprocess.Popen([*before, sys.argv[1], "scan", "-", "-o", "y.npy"], stdin=subprocess.PIPE, preexec_fn=restore)
    child.stdin.write(header.getvalue() + np.ones(2**23 - 1, "i8").tobytes())
    child.stdin.flush()
    while not os.listdir(): time.sleep(0.01)
    child.send_signal(signal.SIGHUP)
    if before:
        time.sleep(0.2)
        child.communicate(bytes(8))
        assert np.load("y.npy")[-1] == 2**23 - 1
        os.remove("y.npy")
    assert child.wait() == status and not os.listdir()
"#,
    );
}
