//! The types of other crates, as outputs and as tool arguments, through each protocol.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};

use resilience_runtime::testing::{FakeModel, Reply};
use resilience_runtime::{Client, Error, ErrorKind, Model, llm_call, tool};
use rust_decimal::Decimal;
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Invoice {
    id: uuid::Uuid,
    link: url::Url,
    #[schemars(range(min = 0))]
    #[serde(alias = "sum")]
    total_due: Decimal,
    tax: Option<Decimal>,
    #[serde(flatten)]
    dates: Dates,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
struct Dates {
    sent: chrono::DateTime<chrono::Utc>,
    due: chrono::NaiveDate,
    seen: chrono::NaiveDateTime,
    paid: jiff::Timestamp,
    opens: jiff::civil::Time,
    took: jiff::SignedDuration,
    signed: jiff::Zoned,
    term: jiff::civil::Date,
}

const INVOICE: &str = r#"{"id": "67e55044-10b1-426f-9247-bb680e5fe0c8", "link": "https://example.com/München?a[]=1",
    "totalDue": 12345678901234567.890, "tax": 19.90, "sent": "2026-03-01T09:30:00+01:00", "due": "2026-04-01",
    "seen": "2026-03-02T10:00:00", "paid": "2026-03-03T00:00:00Z", "opens": "09:30:00", "took": "-PT1H0.5S",
    "signed": "2026-03-01T09:30:00+01:00[+01:00]", "term": "2027-03-01"}"#;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Size {
    Small,
    ExtraLarge,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(untagged)]
enum Price {
    Exact(Decimal),
    Range { from: Decimal, to: Decimal },
}

type Stock = BTreeMap<i32, HashMap<Size, Price>>;
type Filed = Mutex<Vec<(Invoice, Stock)>>;

const STOCK: &str = r#"{"-1": {"small": 0.10}, "7": {"ExtraLarge": {"from": 1e2, "to": "100.50"}}}"#;

#[llm_call(client = client, repairs = 0)]
async fn invoice(client: &Client) -> Result<Option<Invoice>, Error> {
    "Read the invoice."
}

#[llm_call(client = client, repairs = 0)]
async fn stock(client: &Client) -> Result<Stock, Error> {
    "Count the stock."
}

/// Files an invoice.
#[tool(read_only)]
async fn file(#[context] filed: &Filed, invoice: Invoice, #[serde(alias = "goods")] stock: Stock) -> &'static str {
    filed.lock().unwrap().push((invoice, stock));
    "filed"
}

#[llm_call(client = client, tools = [file], context = Arc::clone(filed))]
async fn clerk(client: &Client, filed: &Arc<Filed>) -> Result<String, Error> {
    "File it."
}

fn each_protocol() -> impl Iterator<Item = (FakeModel, Client)> {
    let openai = || Model::new("openai", "m");
    let hosts =
        [openai().chat_api(), openai().responses_api(), Model::new("anthropic", "m"), Model::new("gemini", "m")];
    hosts.into_iter().map(|host| {
        let model = FakeModel::new([Reply::text("")]);
        let client = Client::builder().model("a", host).fake("a", &model).default_model("a").build().unwrap();
        (model, client)
    })
}

#[track_caller]
fn assert_exact(invoice: &Invoice, stock: &Stock) {
    assert_eq!(invoice.total_due.to_string(), "12345678901234567.890");
    assert_eq!(invoice.tax.unwrap().to_string(), "19.90");
    assert_eq!(invoice.id.as_u128(), 0x67e55044_10b1_426f_9247_bb680e5fe0c8);
    assert_eq!(invoice.link.path(), "/M%C3%BCnchen");
    assert_eq!(invoice.dates.sent.to_rfc3339(), "2026-03-01T08:30:00+00:00");
    assert_eq!(invoice.dates.took.as_millis(), -3_600_500);
    assert_eq!(invoice.dates.signed.timestamp().to_string(), "2026-03-01T08:30:00Z");
    assert!(matches!(stock[&-1][&Size::Small], Price::Exact(price) if price.to_string() == "0.10"));
    let range = Price::Range { from: 100.into(), to: Decimal::new(10050, 2) };
    assert_eq!(stock[&7], HashMap::from([(Size::ExtraLarge, range)]));
}

#[tokio::test(start_paused = true)]
async fn outputs_keep_every_digit() {
    for (model, client) in each_protocol() {
        let messy =
            format!("```json\n{}\n```", INVOICE.replace("totalDue", "sum").replace("\"2026-04-01\"", "2026-04-01"));
        for text in [INVOICE, &format!(r#"{{"value": {INVOICE}}}"#), &messy] {
            model.script([Reply::text(text), Reply::text(STOCK)]);
            assert_exact(&invoice(&client).await.unwrap().unwrap(), &stock(&client).await.unwrap());
        }
    }
}

#[tokio::test(start_paused = true)]
async fn tool_arguments_keep_every_digit() {
    for (protocol, (model, client)) in each_protocol().enumerate() {
        let mut arguments = format!(r#"{{"invoice": {INVOICE}, "goods": {STOCK}}}"#).replace('\n', "");
        // Anthropic and Gemini parse the arguments themselves, which is why the schema asks for decimals as strings.
        for number in ["12345678901234567.890", "19.90", "0.10"].into_iter().filter(|_| protocol >= 2) {
            arguments = arguments.replace(number, &format!("\"{number}\""));
        }
        model.script([Reply::raw_tool_call("file", &arguments), Reply::text("done")]);
        let filed = Arc::default();
        clerk(&client, &filed).await.unwrap();
        let [(invoice, stock)] = &filed.lock().unwrap()[..] else { panic!("{}", model.requests()[1].body()) };
        assert_exact(invoice, stock);
    }
}

#[tokio::test(start_paused = true)]
async fn what_the_type_or_its_range_refuses_is_invalid_output() {
    let (model, client) = each_protocol().next().unwrap();
    for (right, wrong) in [
        ("12345678901234567.890", "-1"),
        ("12345678901234567.890", "\"-1\""),
        ("\"totalDue\": 12345678901234567.890", "\"sum\": -1"),
        ("19.90", "\"19,90\""),
        ("2026-04-01", "2026-02-30"),
        ("09:30:00+01:00", "09:30:00"),
        ("67e55044-", ""),
        ("https://example.com", "see https://example.com"),
        ("-PT1H0.5S", "an hour"),
    ] {
        model.script([Reply::text(INVOICE.replace(right, wrong))]);
        assert_eq!(invoice(&client).await.unwrap_err().kind(), ErrorKind::InvalidOutput, "{wrong}");
    }
}
