//! Owns the examples, benchmarks and end-to-end tests of `resilience-runtime`, and compiles the code in its manual.

macro_rules! compile_pages {
    ($($name:ident = $path:literal,)*) => {$(
        #[cfg(doctest)]
        #[doc = include_str!($path)]
        mod $name {}
    )*};
}

compile_pages! {
    readme = "../README.md",
    approvals = "../docs/approvals.md",
    clients = "../docs/clients.md",
    clouds = "../docs/clouds.md",
    cookbook_calls = "../docs/cookbook/calls.md",
    cookbook_prompts = "../docs/cookbook/prompts.md",
    postgres = "../docs/postgres.md",
    redis = "../docs/redis.md",
    libraries = "../docs/libraries.md",
    load = "../docs/load.md",
    service = "../docs/service.md",
    streaming = "../docs/streaming.md",
    tools = "../docs/tools.md",
}

#[cfg(feature = "mcp")]
compile_pages! {
    mcp = "../docs/mcp.md",
}
