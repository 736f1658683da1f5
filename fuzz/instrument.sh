#!/bin/sh
# Stands before rustc for this workspace's crates alone, so that dependencies are neither
# instrumented nor built again.
set -eu

case " $* " in
*" proc-macro "* | *" --print="* | *" -vV "*) exec "$@" ;;
# AddressSanitizer's runtime shows libFuzzer which strings are compared. With no unsafe code, the
# libraries need none of its checks.
*" --crate-type bin "*) set -- "$@" -Zsanitizer=address ;;
esac

# More would take long to build, and gain little beside the instrumentation.
case " $* " in *" opt-level=3 "*) set -- "$@" -Copt-level=1 -Clto=off ;; esac

# The variable lets a stable compiler take -Zsanitizer.
RUSTC_BOOTSTRAP=1 exec "$@" -Cdebug-assertions=on -Cpasses=sancov-module \
    -Cllvm-args=-sanitizer-coverage-level=3 \
    -Cllvm-args=-sanitizer-coverage-inline-8bit-counters \
    -Cllvm-args=-sanitizer-coverage-pc-table \
    -Cllvm-args=-sanitizer-coverage-trace-compares
