//! Makes the tables where there are none, and checks the format of those that are there.

use tokio_postgres::error::SqlState;

use super::connection::{Connection, Fault};
use super::statement::Statement;
use crate::types::Failure;

const FORMAT: i64 = 1;
/// Unlike `to_regclass`, it goes by no cache, and so sees a table that was made while we waited for the lock.
const FIND: &str = "SELECT 1 FROM pg_class WHERE relname = 'resilience_format' AND pg_table_is_visible(oid)";
/// Two `CREATE TABLE IF NOT EXISTS` at once can both find no table. The number is "resilien" in ASCII.
const LOCK: &str = "SELECT 1 FROM pg_advisory_xact_lock(8243121589599167854)";

/// It only reads where the tables are there, so the role needs no right to create.
pub(super) async fn prepare(connection: &Connection) -> Result<(), Fault> {
    if connection.query(Statement::new(FIND)).await?.is_empty() {
        create(connection).await.map_err(advise)?;
    }
    let rows = connection.query(Statement::new("SELECT version FROM resilience_format")).await?;
    let versions = rows.iter().map(|row| row.try_get(0)).collect::<Result<Vec<i64>, _>>()?;
    if versions == [FORMAT] {
        return Ok(());
    }
    let advice = match versions.iter().max() {
        Some(found) => format!("its tables have format {found}, not {FORMAT}; upgrade resilience-runtime"),
        None => "the table `resilience_format` shows no row; run `schema.sql`, and lift any row security".to_owned(),
    };
    Err(Failure::store(advice).into())
}

async fn create(connection: &Connection) -> Result<(), Fault> {
    let [_, found] = connection.begin([Statement::new(LOCK), Statement::new(FIND)]).await?;
    // Even where it has nothing to do, `CREATE INDEX` would lock out those who are already at work.
    connection.script(found.is_empty().then_some(include_str!("schema.sql"))).await?;
    Ok(connection.commit([]).await?)
}

fn advise(fault: Fault) -> Fault {
    if !fault.has_code(&SqlState::INSUFFICIENT_PRIVILEGE) && !fault.has_code(&SqlState::INVALID_SCHEMA_NAME) {
        return fault;
    }
    Fault::Refused(Failure::store(format!(
        "its tables are missing, and cannot be made: {}; give the role CREATE on a schema that exists, or have an \
         administrator run `src/store/postgres/schema.sql` of resilience-runtime",
        fault.explain()
    )))
}
