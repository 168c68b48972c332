//! Programs, and declarations that do not match their kernels.

use cl_actors::{Element, ErrorKind, NdRange};
use cl_actors_tests::{device, fails, wait};

use crate::arguments::Particle;
use crate::{each, program, spawn};

macro_rules! refused {
    ($declaration:expr, $($word:expr),*) => {{
        let declaration = $declaration.range(|_| NdRange::new(0));
        // SAFETY: the range is empty.
        fails(unsafe { declaration.spawn() }, ErrorKind::Invalid, &[$($word),*])
    }};
}
pub(crate) use refused;

#[test]
fn a_build_error_holds_the_log_with_the_users_line_numbers() {
    fails(
        device().build("kernel void f(global int* x) {\n\n  x[0] = nonsense;\n}"),
        ErrorKind::Invalid,
        &["nonsense", ":3:"],
    );
    fails(
        device().build_with("kernel void f() {}", "--no-such-option"),
        ErrorKind::Invalid,
        &["no-such-option"],
    );
}

#[test]
fn a_file_is_built_with_its_includes_and_named_in_the_log() {
    let (device, folder) = (device(), tempfile::tempdir().unwrap());
    let write = |name: &str, text: &str| {
        std::fs::write(folder.path().join(name), text).unwrap();
        folder.path().join(name)
    };
    write("amount.h", "#define AMOUNT 5\n");
    let good = write(
        "odd \"name\"\n#error.cl",
        "\u{feff}#include \"amount.h\"\r\nkernel void add(global int* x) { x[0] += AMOUNT * SCALE; }",
    );
    let add = spawn!(
        wait(device.build_file(good, "-D SCALE=2"))
            .kernel::<Vec<i32>>("add")
            .in_out::<Vec<i32>>()
            .range(each)
    );
    assert_eq!(wait(add.send(vec![1])), [11]);
    fails(
        device.build_file(write("bad.cl", "\nnonsense f();"), ""),
        ErrorKind::Invalid,
        &["bad.cl", ":2:"],
    );
    fails(
        device.build_file(folder.path().join("missing.cl"), ""),
        ErrorKind::Invalid,
        &["missing.cl"],
    );
}

#[test]
fn a_program_is_built_once_for_each_device_and_options() {
    let (first, second) = (program(&device()), program(&device()));
    assert_eq!(first, second);
    assert_ne!(first, wait(device().build_with(first.source(), "-D ASKED")));
}

#[test]
fn a_changed_header_is_not_missed() {
    let folder = tempfile::tempdir().unwrap();
    let source =
        format!("#include \"{}/name.h\"\nkernel void NAME(int x) {{}}", folder.path().display());
    for name in ["first", "second"] {
        std::fs::write(folder.path().join("name.h"), format!("#define NAME {name}\n")).unwrap();
        assert_eq!(wait(device().build(&source)).kernel_names(), [name]);
    }
}

#[test]
fn a_wrong_name_or_count_lists_what_there_is() {
    let program = program(&device());
    refused!(program.kernel::<()>("thrice"), "thrice", "twice");
    refused!(
        program.kernel::<Vec<i32>>("add").in_out::<Vec<i32>>(),
        "2 arguments",
        "int amount",
        "1 are declared"
    );
}

#[test]
fn a_wrong_type_names_the_argument() {
    let program = program(&device());
    refused!(
        program.kernel::<Vec<u32>>("twice").in_out::<Vec<u32>>(),
        "`global int* values`",
        "uint"
    );
    refused!(
        program.kernel::<Vec<i32>>("add").in_out::<Vec<i32>>().scalar(1.0f32),
        "`int amount`",
        "float"
    );
    refused!(
        program.kernel::<Vec<Particle>>("twice").in_out::<Vec<Particle>>(),
        "values",
        "Particle"
    );
    let push = program
        .kernel::<(Vec<Particle>, [f32; 2], Particle)>("push")
        .in_out::<Vec<Particle>>()
        .scalar_sent()
        .scalar_sent();
    refused!(push.output::<Vec<i32>>(|_| 1), "masses", "int");
}

#[test]
fn a_struct_of_another_size_is_refused() {
    #[repr(C)]
    #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
    struct Unpadded([f32; 3]);
    impl Element for Unpadded {
        const NAME: &'static str = "Padded";
    }
    let program = wait(device().build(
        "struct Padded { float a; float2 b; }; kernel void f(global struct Padded* all) {}",
    ));
    refused!(program.kernel::<Vec<Unpadded>>("f").input(), "all", "12 bytes");
}

#[test]
fn a_wrong_address_space_names_the_argument() {
    let program = program(&device());
    refused!(
        program.kernel::<Vec<i32>>("local_last").in_out::<Vec<i32>>().scratch::<i32>(|_| 1),
        "`local int* seen`",
        "global"
    );
    refused!(program.kernel::<()>("twice").local::<i32>(|_| 1), "values", "local");
    refused!(program.kernel::<()>("twice").scalar(1), "values", "scalar");
    refused!(
        program.kernel::<Vec<i32>>("square").in_out::<Vec<i32>>().output::<Vec<i32>>(|_| 1),
        "matrix",
        "const"
    );
    refused!(
        program.kernel::<Vec<i32>>("broadcast").in_out::<Vec<i32>>().output::<Vec<i32>>(|_| 1),
        "`constant int* value`"
    );
    refused!(
        program.kernel::<Vec<i32>>("square").input_kept().output_over::<Vec<i32>>(0, |_| 1),
        "squared",
        "output_over"
    );
}

#[test]
fn a_kernel_without_arguments_runs() {
    let program = wait(device().build("kernel void nothing() {}"));
    wait(spawn!(program.kernel::<()>("nothing").range(|()| NdRange::new(1))).send(()));
}
