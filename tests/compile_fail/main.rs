//! Misuse that must not compile, and what the compiler says about it.

use std::process::Command;

#[test]
fn misuse_is_refused_with_a_readable_message() {
    let arguments =
        "check --locked --color never --package cl-actors-tests --example misuse --features misuse";
    let output = Command::new(env!("CARGO")).args(arguments.split(' ')).output().unwrap();
    let messages = String::from_utf8(output.stderr).unwrap();
    for expected in [
        "expected `&Pipeline<MemRef<u32>, _>`, found `&Pipeline<MemRef<f32>, Vec<f32>>`",
        "cannot multiply `Pipeline<MemRef<f32>, Vec<f32>>` by `Pipeline<Vec<u32>, MemRef<u32>>`",
        "a kernel may not write to `SharedMemRef<u32>`",
        "no method named `fill` found for struct `SharedMemRef",
        "expected `MemRef<u32>`, found `SharedMemRef<u32>`",
        "the message's parts `(f32,)` are not used",
        "the kernel has no range",
        "method `erased` is private",
        "`u8: Holds<u8>`",
        "method `into_data` is private",
        "`Arrays` is a \"sealed trait\"",
        "`Message` is a \"sealed trait\"",
    ] {
        assert!(messages.contains(expected), "{expected:?} is not in:\n{messages}");
    }
}
