//! Owns the examples, benchmarks and end-to-end tests of `resilience-runtime`, and compiles the code in its manual.

macro_rules! compile_pages {
    ($($name:ident = $path:literal,)*) => {$(
        #[cfg(doctest)]
        #[doc = include_str!($path)]
        mod $name {}
    )*};
}

// `tests/e2e/manual.rs` fails if a page is missing here.
compile_pages! {
    readme = "../README.md",
    index = "../docs/README.md",
    approvals = "../docs/approvals.md",
    architecture = "../docs/architecture.md",
    breaker = "../docs/breaker.md",
    budgets = "../docs/budgets.md",
    caching = "../docs/caching.md",
    clients = "../docs/clients.md",
    clouds = "../docs/clouds.md",
    compatibility = "../docs/compatibility.md",
    configuration = "../docs/configuration.md",
    connections = "../docs/connections.md",
    cookbook_calls = "../docs/cookbook/calls.md",
    cookbook_prompts = "../docs/cookbook/prompts.md",
    embeddings = "../docs/embeddings.md",
    errors = "../docs/errors.md",
    faults = "../docs/faults.md",
    glossary = "../docs/glossary.md",
    hedging = "../docs/hedging.md",
    interceptors = "../docs/interceptors.md",
    libraries = "../docs/libraries.md",
    limits = "../docs/limits.md",
    litellm = "../docs/litellm.md",
    load = "../docs/load.md",
    messages = "../docs/messages.md",
    models = "../docs/models.md",
    operating = "../docs/operating.md",
    output = "../docs/output.md",
    performance = "../docs/performance.md",
    policy = "../docs/policy.md",
    pools = "../docs/pools.md",
    postgres = "../docs/postgres.md",
    providers = "../docs/providers.md",
    redis = "../docs/redis.md",
    rehearsing = "../docs/rehearsing.md",
    reports = "../docs/reports.md",
    service = "../docs/service.md",
    simulation = "../docs/simulation.md",
    stores = "../docs/stores.md",
    streaming = "../docs/streaming.md",
    telemetry = "../docs/telemetry.md",
    tenants = "../docs/tenants.md",
    testing = "../docs/testing.md",
    timeouts = "../docs/timeouts.md",
    tool_loop = "../docs/tool-loop.md",
    tools_without_macros = "../docs/tools-without-macros.md",
    tools = "../docs/tools.md",
    tutorial = "../docs/tutorial.md",
}

#[cfg(feature = "mcp")]
compile_pages! {
    mcp = "../docs/mcp.md",
}
