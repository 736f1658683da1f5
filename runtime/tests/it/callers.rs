//! What depends on who calls.

use grove_mcp::prelude::*;

use crate::{client, server};

struct Account(&'static str);

#[grove_tool(tier = "read")]
async fn plan(account: &Account) -> String {
    account.0.to_owned()
}

#[grove_tool(tier = "read")]
async fn nothing() {}

#[tokio::test]
async fn a_callers_data_is_injected_and_one_without_it_is_not_signed_in() {
    let client = client(server().caller_data::<Account>().tool::<plan>());
    let ada = Caller::new("ada").with_data(Account("elm"));
    let ada = client.as_caller(ada.with_data(Account("oak")).with_data("of another type"));
    assert_eq!(ada.call(plan {}).await.unwrap(), "oak");
    assert_eq!(
        client.call(plan {}).await.unwrap_err().code(),
        "not_signed_in"
    );
}

#[tokio::test]
async fn by_default_each_remote_caller_has_six_thousand_calls_and_the_local_one_no_limit() {
    let local = client(server().tool::<nothing>());
    let ada = local.as_caller(Caller::new("ada"));
    let mut allowed = 0;
    // The allowance refills while this runs.
    let refusal = loop {
        match ada.call(nothing {}).await {
            Ok(()) => allowed += 1,
            Err(error) => break error,
        }
        assert!(allowed < 60_000, "there is no limit");
    };
    assert_eq!(refusal.code(), "rate_limited");
    assert!(allowed >= 6_000, "{allowed}");

    local
        .as_caller(Caller::new("bob"))
        .call(nothing {})
        .await
        .unwrap();
    for _ in 0..2 * allowed {
        local.call(nothing {}).await.unwrap();
    }
}
