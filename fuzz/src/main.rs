//! Runs the target that `GROVE_FUZZ_TARGET` names. One program serves all, since linking is slow.

#![no_main]

use std::sync::LazyLock;

use grove_fuzz::Target;

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let name = std::env::var("GROVE_FUZZ_TARGET").unwrap_or_default();
    Target::named(&name).expect("GROVE_FUZZ_TARGET names a target")
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| TARGET.run(input));
