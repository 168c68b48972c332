//! Runs the Rust snippets of the documentation.

macro_rules! pages {
    ($($name:ident: $path:literal,)*) => {$(
        #[doc = include_str!(concat!("../../", $path))]
        mod $name {}
    )*};
}

pages! {
    readme: "README.md",
    formulas: "docs/formulas.md",
    groups: "docs/groups.md",
    host_vectors: "docs/host-vectors.md",
    composing_jobs: "docs/reduce-select-sort.md",
    jobs: "docs/jobs.md",
    kernel_actors: "docs/kernel-actors.md",
    pipelines: "docs/pipelines.md",
}
