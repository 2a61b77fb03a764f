use resilience_runtime::{Error, llm_call, load_config};

#[llm_call]
async fn own_function() -> Result<String, Error> {
    "Hi."
}

async fn call(way: &str) -> Result<String, Error> {
    let client = load_config!()?.build()?;
    match way {
        "own function" => own_function().await,
        "no client" => dishes::name_a_dish().await,
        "its own client" => dishes::its_own_client()?.scope(dishes::name_a_dish()).await,
        "its own model" => client.scope(dishes::on_its_own_model()).await,
        "scoped" => client.scope(dishes::name_a_dish()).await,
        "installed" => {
            client.install()?;
            dishes::name_a_dish().await
        }
        _ => panic!("there is no way `{way}`"),
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let way = std::env::args().nth(1).unwrap();
    println!("{}", call(&way).await.unwrap_or_else(|error| error.to_string()));
}
