//! Links relocatable PTX modules into one, as text. NVIDIA's linker gives only machine code.
//!
//! A module is cut into its top-level items. Of a symbol's definitions one is kept, a private symbol
//! is renamed if another module has one of its name, and the source files are numbered afresh.
//! Whether what remains is sound, and whether all is defined, is for the assembler to say.

use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("two files of device code define `{0}`")]
pub struct DefinedTwice(String);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Strength {
    Declared,
    Weak,
    Strong,
}

/// A directive, a variable, a function or a section.
#[derive(Default)]
struct Item {
    tokens: Vec<String>,
}

impl Item {
    fn words(&self) -> impl Iterator<Item = &str> {
        self.tokens.iter().map(String::as_str).filter(|token| !token.trim().is_empty())
    }

    fn starts_with(&self, directives: &[&str]) -> bool {
        self.words().next().is_some_and(|first| directives.contains(&first))
    }

    fn is_function(&self) -> bool {
        self.words().take(2).any(|word| word == ".func" || word == ".entry")
    }

    /// A function's results come before its name, in parentheses.
    fn name_index(&self) -> Option<usize> {
        if self.starts_with(&LINE_DIRECTIVES)
            || self.starts_with(&[".section", ".pragma", ".alias"])
        {
            return None;
        }
        let mut depth = 0;
        self.tokens.iter().position(|token| {
            depth += i32::from(token == "(") - i32::from(token == ")");
            depth == 0 && is_identifier(token)
        })
    }

    fn name(&self) -> Option<&str> {
        Some(&self.tokens[self.name_index()?])
    }

    fn strength(&self) -> Strength {
        let lacks_body = self.is_function() && self.words().last() != Some("}");
        if lacks_body || self.starts_with(&[".extern"]) {
            Strength::Declared
        } else if self.starts_with(&[".weak", ".common"]) {
            Strength::Weak
        } else {
            Strength::Strong
        }
    }

    /// The names that mean nothing outside its module.
    fn private_names(&self) -> Vec<&str> {
        if self.starts_with(&[".section"]) {
            return self.words().filter(|word| is_identifier(word)).collect();
        }
        let is_public = self.starts_with(&[".visible", ".extern", ".weak", ".common"]);
        self.name().filter(|_| !is_public).into_iter().collect()
    }

    /// A function's declaration: all up to the end of its parameters.
    fn prototype(&self) -> String {
        let head =
            self.tokens.split(|token| token == "{" || token == ";").next().unwrap_or_default();
        let end = head.iter().rposition(|token| token == ")").max(self.name_index());
        let suffix = if head.iter().any(|token| token == ".noreturn") { " .noreturn" } else { "" };
        format!("{}{suffix};", head[..end.map_or(0, |at| at + 1).min(head.len())].concat())
    }
}

/// These end with their line.
const LINE_DIRECTIVES: [&str; 4] = [".version", ".target", ".address_size", ".file"];

fn is_identifier(token: &str) -> bool {
    token.starts_with(|c: char| c.is_ascii_alphabetic() || "_$%".contains(c))
}

/// Words, strings and single characters. Comments are dropped.
fn tokens(mut text: &str) -> Vec<&str> {
    let is_in_word = |c: char| c.is_ascii_alphanumeric() || "_$%".contains(c);
    let mut tokens = Vec::new();
    while let Some(first) = text.chars().next() {
        let through = |end: &str| text[1..].find(end).map_or(text.len(), |at| 1 + at + end.len());
        let length = match first {
            '/' if text.starts_with("//") => text.find('\n').unwrap_or(text.len()),
            '/' if text.starts_with("/*") => through("*/"),
            '"' => through("\""),
            _ if first == '.' || is_in_word(first) => {
                text[1..].find(|c| !is_in_word(c)).map_or(text.len(), |at| 1 + at)
            }
            _ => first.len_utf8(),
        };
        let (token, rest) = text.split_at(length);
        if !token.starts_with("//") && !token.starts_with("/*") {
            tokens.push(token);
        }
        text = rest;
    }
    tokens
}

fn items(module: &str) -> Vec<Item> {
    let mut items = Vec::new();
    let mut item = Item::default();
    let mut depth = 0;
    for token in tokens(module).into_iter().chain(["\n"]) {
        if item.tokens.is_empty() && token.trim().is_empty() {
            continue;
        }
        item.tokens.push(token.into());
        depth += i32::from(token == "{") - i32::from(token == "}");
        let is_whole = match token {
            "\n" => item.starts_with(&LINE_DIRECTIVES),
            "}" => depth == 0 && (item.is_function() || item.starts_with(&[".section"])),
            // A `.pragma` may stand between a function's parameters and its body.
            ";" => depth == 0 && !(item.is_function() && item.words().any(|it| it == ".pragma")),
            _ => false,
        };
        if is_whole {
            items.push(std::mem::take(&mut item));
        }
    }
    // Line information needs these strings. The rest of a debug build's sections is not kept.
    items.retain(|item| {
        !item.starts_with(&[".section"]) || item.words().nth(1) == Some(".debug_str")
    });
    items
}

/// Adds `offset` to the number of each source file, and gives the highest.
fn renumber_files(items: &mut [Item], offset: u32) -> u32 {
    let mut highest = offset;
    let mut is_file_next = false;
    for token in items.iter_mut().flat_map(|item| &mut item.tokens) {
        if token.trim().is_empty() {
            continue;
        }
        if let Some(number) = token.parse::<u32>().ok().filter(|_| is_file_next) {
            let number = number.saturating_add(offset);
            highest = highest.max(number);
            *token = number.to_string();
        }
        is_file_next = [".file", ".loc", "inlined_at"].contains(&token.as_str());
    }
    highest
}

/// A name is left alone unless it clashes, since the host's code may look it up.
fn rename_private_symbols(modules: &mut [Vec<Item>]) {
    let all = modules.iter().flatten().filter(|item| item.private_names().is_empty());
    let mut taken: BTreeSet<String> = all.filter_map(Item::name).map(String::from).collect();
    for (index, items) in modules.iter_mut().enumerate() {
        let own: BTreeSet<_> =
            items.iter().flat_map(Item::private_names).map(String::from).collect();
        for token in items.iter_mut().flat_map(|item| &mut item.tokens) {
            if own.contains(token) && taken.contains(token) {
                *token += &format!("$module{index}");
            }
        }
        taken.extend(own);
    }
}

/// The newest `.version` and `.target` of them all.
fn header(items: &[Item]) -> String {
    let newest = |directive: &str| {
        let lines = items.iter().filter(|item| item.starts_with(&[directive]));
        let values = lines.map(|item| item.words().skip(1).take_while(|it| *it != ",").collect());
        // Their numbers have as many digits each, so they sort as text.
        values.max().unwrap_or(String::new())
    };
    format!(".version {}\n.target {}\n.address_size 64\n", newest(".version"), newest(".target"))
}

pub fn link_ptx(modules: &[String]) -> Result<String, DefinedTwice> {
    let mut modules: Vec<_> = modules.iter().map(|module| items(module)).collect();
    modules.iter_mut().fold(0, |offset, items| renumber_files(items, offset));
    rename_private_symbols(&mut modules);
    let items: Vec<Item> = modules.into_iter().flatten().collect();

    let mut chosen: BTreeMap<&str, usize> = BTreeMap::new();
    for (index, item) in items.iter().enumerate() {
        let Some(name) = item.name() else { continue };
        let best = chosen.entry(name).or_insert(index);
        if item.strength() > items[*best].strength() {
            *best = index;
        } else if item.strength() == Strength::Strong && *best != index {
            return Err(DefinedTwice(name.into()));
        }
    }
    let indices: BTreeSet<usize> = chosen.into_values().collect();
    let symbols = indices.into_iter().map(|index| &items[index]);
    let (functions, mut variables): (Vec<_>, Vec<_>) = symbols.partition(|item| item.is_function());
    // Whatever a variable points to has to be declared before it.
    variables.sort_by_key(|item| item.words().filter(|word| is_identifier(word)).count() > 1);
    let bodies = functions.iter().filter(|item| item.strength() > Strength::Declared).copied();
    let rest = items.iter().filter(|item| item.starts_with(&[".alias", ".file", ".section"]));

    let mut lines = vec![header(&items)];
    lines.extend(functions.iter().map(|function| function.prototype()));
    lines.extend(variables.into_iter().chain(bodies).chain(rest).map(|item| item.tokens.concat()));
    Ok(lines.join("\n") + "\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn module(target: &str, text: &str) -> String {
        format!(".version 8.0\n.target {target}\n.address_size 64\n{text}\n.file 1 \"a//b.cu\"")
    }

    #[test]
    fn each_symbol_is_defined_once_and_private_ones_stay_apart() {
        let shared = ".weak .func twice() { ret; }\n.global .b8 $str[2] = {1, 2};";
        let user = ".extern .global .u32 total; .extern .func (.param .b32 out) get();
                    .visible .entry k() .maxntid 32 { .loc 1 5 0\n mov.u64 a, $str; } // }";
        let provider = ".visible .global .u32 total = 3;
                        .visible .func (.param .b32 out) get() { .loc 1 9 0\n mov.u64 a, $str; }";
        let modules = [
            module("sm_75, debug", &format!("{shared}{user}")),
            module("sm_80", &format!("{shared}{provider}")),
        ];
        let linked = link_ptx(&modules).unwrap();
        assert!(linked.starts_with(".version 8.0\n.target sm_80\n") && !linked.contains(".extern"));
        let once = [
            "twice() { ret; }",
            ".visible .entry k();",
            ".loc 1 5 0\n mov.u64 a, $str;",
            ".loc 2 9 0\n mov.u64 a, $str$module1;",
            ".file 2 \"a//b.cu\"",
            ".u32 total",
        ];
        for text in once {
            assert_eq!(linked.matches(text).count(), 1, "{text} in {linked}");
        }
        let twice = link_ptx(&[modules[1].clone(), modules[1].clone()]);
        assert_eq!(twice, Err(DefinedTwice("total".into())));
    }
}
