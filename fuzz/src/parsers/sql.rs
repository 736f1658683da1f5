//! Whatever the SQL validator accepts has to be harmless on a database with no other barrier.

mod grammar;
mod oracle;

use arbitrary::Unstructured;
use grove_sql::{Definition, Protection, Query, Rules, Schema};

use self::oracle::Oracle;

thread_local! {
    static ORACLE: Oracle = Oracle::new();
    static SCHEMA: Schema = ORACLE.with(|oracle| {
        let rows = oracle.definitions();
        let definitions = rows.iter().map(|[name, table, sql]| Definition { name, table, sql });
        Schema::new(definitions, &Protection::default())
    });
}

pub(crate) fn run(input: &[u8]) {
    if let Ok(text) = str::from_utf8(input) {
        examine(text);
    }
    if let Ok(built) = grammar::query(&mut Unstructured::new(input)) {
        examine(&built);
    }
}

fn examine(sql: &str) {
    let [strict, relaxed] = [Rules::Strict, Rules::Relaxed]
        .map(|rules| SCHEMA.with(|schema| Query::parse(sql, rules)?.check(schema)));
    if let Ok(strict) = strict {
        // So one run judges both.
        let relaxed = relaxed.as_ref().ok().map(|query| query.sql());
        assert_eq!(Some(strict.sql()), relaxed, "the rule sets disagree: {sql}");
    }
    if let Ok(query) = relaxed {
        let verdict = ORACLE.with(|oracle| oracle.run(query.sql(), |column| query.masks(column)));
        if let Err(harm) = verdict {
            panic!("an accepted query {harm}: {sql}");
        }
    }
}
