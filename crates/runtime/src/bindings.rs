//! The C++ that is generated from the table of calls and from the protocol's types, so that the
//! library in the program cannot fall out of step with either.

use crate::api::{self, Call, Linkage};
use crate::connection::{Command, Header, MAX_GUARDS, MAX_OPERANDS};
use crate::status::Status;

/// `protocol.h`. The process finds its way to us through `socket_variable`.
pub fn protocol_header(socket_variable: &str) -> String {
    let mut text = String::from("#pragma once\n#include <cstdint>\n\nnamespace channel {\n");
    text += &format!("constexpr char SOCKET_VARIABLE[] = \"{socket_variable}\";\n");
    let constants = [
        ("MAX_ARGUMENTS", api::calls().iter().map(Call::words).max().unwrap_or(0)),
        ("MAX_OPERANDS", MAX_OPERANDS),
        ("MAX_GUARDS", MAX_GUARDS),
        ("DEVICE_ATTRIBUTES", api::DEVICE_ATTRIBUTES),
        ("NOT_FOUND", Status::SymbolNotFound as usize),
        ("NOT_PERMITTED", Status::NotPermitted as usize),
    ];
    for (name, value) in constants {
        text += &format!("constexpr unsigned {name} = {value};\n");
    }

    text += "enum class Command : std::uint64_t {\n";
    for &command in Command::ALL {
        text += &format!("  {command:?} = {},\n", command as u64);
    }
    text += "};\nenum class Call : std::uint16_t {\n";
    for (number, call) in api::calls().iter().enumerate() {
        if call.handler.is_some() {
            text += &format!("  {} = {number},\n", call.symbol);
        }
    }
    text += "};\nstruct Header {\n";
    for (cpp_type, name) in Header::FIELDS {
        text += &format!("  {cpp_type} {name};\n");
    }
    text += &format!("}};\nstatic_assert(sizeof(Header) == {});\n", size_of::<Header>());
    text + "}  // namespace channel\n"
}

/// `exports.cpp`: the exported functions that only pass their arguments on, and the addresses that
/// `cuGetProcAddress` gives out.
pub fn exports() -> String {
    let mut functions = String::from("#include \"channel.h\"\nusing namespace channel;\n");
    let mut cases = String::new();
    for (number, call) in api::calls().iter().enumerate() {
        if call.linkage == Linkage::Internal {
            continue;
        }
        let symbol = call.symbol;
        if call.handler.is_some() {
            functions += &format!("EXPORT {}\n", forwarder(symbol, call, false));
        }
        if call.since.is_none() {
            continue;
        }
        let address = if call.handler.is_some() {
            let variant = format!("per_thread_{symbol}");
            functions += &format!("static {}\n", forwarder(&variant, call, true));
            format!("Word(is_per_thread ? {variant} : {symbol})")
        } else {
            functions += &format!("EXPORT Word {symbol}();\n");
            format!("Word({symbol})")
        };
        cases += &format!("    case {number}: return {address};\n");
    }
    for symbol in api::lacking_driver_calls() {
        functions += &format!("EXPORT Word {symbol}() {{ return lacks(__func__); }}\n");
    }
    format!(
        "{functions}Word channel::entry_point(Word call, bool is_per_thread) {{\n  \
         switch (call) {{\n{cases}  }}\n  return 0;\n}}\n"
    )
}

/// C passes integers and pointers alike, so every parameter is declared as a word.
fn forwarder(name: &str, call: &Call, is_per_thread: bool) -> String {
    let list = |prefix: &str| {
        let items: Vec<_> = (0..call.words()).map(|index| format!("{prefix}a{index}")).collect();
        items.join(", ")
    };
    format!(
        "Word {name}({}) {{ return call(Call::{}, {{{}}}, Trace::here(), {is_per_thread}); }}",
        list("Word "),
        call.symbol,
        list("")
    )
}
