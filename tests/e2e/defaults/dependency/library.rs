use resilience_runtime::{Client, Error, llm_call, load_config};

#[llm_call(policy = "dishes", degrade = "toast".to_owned())]
pub async fn name_a_dish() -> Result<String, Error> {
    "Name a dish."
}

#[llm_call(model = "ollama/authors", exempt(allowed_providers = "it is cheap", require_degrade = "it is optional"))]
pub async fn on_its_own_model() -> Result<String, Error> {
    "Name a dish."
}

pub fn its_own_client() -> Result<Client, Error> {
    load_config!()?.build()
}
