//! The machine's own credentials, through AWS's and Google's crates.
//!
//! Each client runs in a process with an empty home and no other variables, where every address of credentials is a
//! fake on loopback or is switched off. The fakes are in the parent, which checks what they were sent.

use futures_util::future::join_all;
use resilience_runtime::testing::{FakeModel, Reply, Server};
use resilience_runtime::{Client, Error, ErrorKind, Model, Policy};
use serde_json::{Value, json};

use crate::process::in_own_process;
use crate::rig::secs;

struct Machine {
    model: FakeModel,
    /// Gives out credentials.
    issuer: FakeModel,
    servers: [Server; 2],
    home: tempfile::TempDir,
}

impl Machine {
    async fn new(credentials: fn(usize) -> Value) -> Self {
        let numbered = (1..9).map(|number| Reply::raw(200, "application/json", credentials(number).to_string()));
        let (model, issuer) = (FakeModel::new([Reply::text("ok")]), FakeModel::new(numbered));
        let servers = [model.listen().await.unwrap(), issuer.listen().await.unwrap()];
        Self { model, issuer, servers, home: tempfile::tempdir().unwrap() }
    }

    /// True in the new process.
    fn runs_client(&self, variables: &[(&str, &str)]) -> bool {
        let issuer = self.servers[1].origin();
        let sealed = [
            ("HOME", self.home.path().to_str().unwrap()),
            ("AWS_EC2_METADATA_DISABLED", "true"),
            ("AWS_EC2_METADATA_SERVICE_ENDPOINT", &issuer),
            ("AWS_REGION", "eu-west-1"),
            ("GCE_METADATA_HOST", issuer.trim_start_matches("http://")),
        ];
        in_own_process(&[&sealed, variables].concat())
    }
}

fn client(model: Model) -> Client {
    Client::builder().model("m", model).default_model("m").build().unwrap()
}

async fn ask(client: &Client) -> Result<String, Error> {
    let patient = Policy::new().retries(0).timeout_connect(secs(20)).timeout_first_token(secs(40)).deadline(secs(120));
    client.call("hi").policy(patient).send().await.map(|answer| answer.value)
}

/// Twenty calls at once are answered, and then one goes to a written `base_url`, whose server refuses it.
async fn burst_and_relay(client: &Client, relayed: Model) {
    for answer in join_all((0..20).map(|_| ask(client))).await {
        assert_eq!(answer.unwrap(), "ok");
    }
    let elsewhere = std::env::var("ELSEWHERE").unwrap();
    let error = ask(&self::client(relayed.base_url(elsewhere))).await.unwrap_err();
    assert!(error.kind() == ErrorKind::Auth && error.to_string().contains("machine's own credentials"), "{error}");
}

#[cfg(feature = "aws")]
mod aws {
    use resilience_runtime::interceptor::{Interceptor, Rejection, Request};

    use super::super::{NOVA, bedrock};
    use super::*;

    const ENDPOINT: &str = "AWS_ENDPOINT_URL_BEDROCK_RUNTIME";

    fn of_role(number: usize) -> Value {
        let token = format!("session-{number}");
        json!({"AccessKeyId": "ROLE", "SecretAccessKey": "s", "Token": token, "Expiration": "2126-01-01T00:00:00Z"})
    }

    struct Tag;

    impl Interceptor for Tag {
        async fn before(&self, request: &mut Request) -> Result<(), Rejection> {
            request.set_header("x-team", "search")
        }
    }

    #[tokio::test(flavor = "multi_thread")]
    async fn a_role_signs_last_is_renewed_once_and_stays_away_from_a_relay() {
        let (machine, relay) = (Machine::new(of_role).await, FakeModel::new([Reply::status(403)]));
        machine.model.script_fn(|request| match request.header("x-amz-security-token") {
            Some("session-2") => Reply::text("ok"),
            _ => Reply::raw(403, "application/json", r#"{"message":"The security token is not valid"}"#)
                .header("x-amzn-errortype", "ExpiredTokenException"),
        });
        let (elsewhere, [model, issuer]) =
            (relay.listen().await.unwrap(), machine.servers.each_ref().map(Server::origin));
        let variables =
            [(ENDPOINT, &*model), ("AWS_CONTAINER_CREDENTIALS_FULL_URI", &issuer), ("ELSEWHERE", &elsewhere.origin())];
        if machine.runs_client(&variables) {
            let client = Client::builder().model("m", bedrock(NOVA)).default_model("m").interceptor(Tag).build();
            return burst_and_relay(&client.unwrap(), bedrock(NOVA)).await;
        }
        assert_eq!(machine.issuer.hits(), 2);
        for request in machine.model.requests() {
            let signature = request.header("authorization").unwrap();
            assert!(signature.starts_with("AWS4-HMAC-SHA256 Credential=ROLE/"), "{signature}");
            assert!(signature.contains("/eu-west-1/bedrock/") && signature.contains(";x-team,"), "{signature}");
        }
        let relayed = &relay.requests()[0];
        assert_eq!((relayed.header("authorization"), relayed.header("x-amz-security-token")), (None, None));
    }

    #[tokio::test(flavor = "multi_thread")]
    async fn a_profile_is_read_and_a_key_comes_before_it() {
        let machine = Machine::new(of_role).await;
        let file = machine.home.path().join("credentials");
        std::fs::write(&file, "[work]\naws_access_key_id = PROFILE\naws_secret_access_key = s\n").unwrap();
        let model = machine.servers[0].origin();
        let variables =
            [(ENDPOINT, &*model), ("AWS_SHARED_CREDENTIALS_FILE", file.to_str().unwrap()), ("AWS_PROFILE", "work")];
        if machine.runs_client(&variables) {
            ask(&client(bedrock(NOVA))).await.unwrap();
            ask(&client(bedrock(NOVA).api_key("a key"))).await.unwrap();
            return;
        }
        let requests = machine.model.requests();
        assert!(requests[0].header("authorization").unwrap().contains("Credential=PROFILE/"));
        assert_eq!(requests[1].header("authorization"), Some("Bearer a key"));
    }

    #[tokio::test(flavor = "multi_thread")]
    async fn a_machine_without_credentials_is_told_so() {
        let machine = Machine::new(of_role).await;
        if machine.runs_client(&[(ENDPOINT, &machine.servers[0].origin())]) {
            let error = ask(&client(bedrock(NOVA))).await.unwrap_err();
            return assert!(
                error.kind() == ErrorKind::Config && error.to_string().contains("no AWS credentials"),
                "{error}"
            );
        }
        assert_eq!((machine.model.hits(), machine.issuer.hits()), (0, 0));
    }
}

#[cfg(feature = "gcp")]
mod gcp {
    use super::super::vertex;
    use super::*;

    fn token(number: usize) -> Value {
        json!({"access_token": format!("ya29.token-{number}"), "token_type": "Bearer", "expires_in": 3600})
    }

    fn gemini() -> Model {
        vertex("gemini-3.5-flash-lite").project("p").location("eu")
    }

    /// Runs the client with this as the file of credentials.
    fn runs_client(machine: &Machine, credentials: &str, elsewhere: &str) -> bool {
        let file = machine.home.path().join("credentials.json");
        std::fs::write(&file, credentials).unwrap();
        machine.runs_client(&[
            ("GOOGLE_VERTEX_BASE_URL", &machine.servers[0].origin()),
            ("GOOGLE_APPLICATION_CREDENTIALS", file.to_str().unwrap()),
            ("ELSEWHERE", elsewhere),
        ])
    }

    #[tokio::test(flavor = "multi_thread")]
    async fn a_login_is_renewed_once_names_its_quota_project_and_stays_away_from_a_relay() {
        let (machine, relay) = (Machine::new(token).await, FakeModel::new([Reply::status(401)]));
        machine.model.script_fn(|request| match request.header("authorization") {
            Some("Bearer ya29.token-2") => Reply::text("ok"),
            _ => Reply::status(401),
        });
        let login = json!({"type": "authorized_user", "client_id": "c", "client_secret": "s", "refresh_token": "r",
            "quota_project_id": "payer", "token_uri": machine.servers[1].origin()});
        let elsewhere = relay.listen().await.unwrap();
        if runs_client(&machine, &login.to_string(), &elsewhere.origin()) {
            return burst_and_relay(&client(gemini()), gemini()).await;
        }
        assert!(machine.issuer.hits() == 2 && machine.issuer.requests()[0].body().contains("cloud-platform"));
        assert!(machine.model.requests().iter().all(|request| request.header("x-goog-user-project") == Some("payer")));
        assert_eq!(relay.requests()[0].header("authorization"), None);
    }

    #[tokio::test(flavor = "multi_thread")]
    async fn a_broken_file_is_named_and_not_quoted() {
        let machine = Machine::new(token).await;
        if runs_client(&machine, r#"{"type": "hunter2"}"#, "") {
            let said = ask(&client(gemini())).await.unwrap_err().to_string();
            return assert!(said.contains("GOOGLE_APPLICATION_CREDENTIALS") && !said.contains("hunter2"), "{said}");
        }
        assert_eq!((machine.model.hits(), machine.issuer.hits()), (0, 0));
    }
}
