//! The directives of a source that keep a parameter from having its value.

use super::words::{code_lines, mentions, words};
use super::{Doubt, HEADER, Parameter, Spec};
use crate::Scalar;
use crate::render::rust::expression;

/// A line that starts with `#`.
struct Directive<'a> {
    /// Such as `ifdef`.
    kind: &'a str,
    /// What follows that word.
    rest: &'a str,
}

impl Spec {
    /// Of `text`, which is what the file `path` holds.
    pub fn misleading_directives(&self, path: &str, text: &str) -> Vec<Doubt> {
        let macros: Vec<&Parameter> =
            self.space.iter().filter(|own| self.is_always_defined(own)).collect();
        // Each attribute pays for this, so most sources are passed without a look at their lines.
        let may_name_macro = |(start, _): (usize, &str)| {
            let name = words(&text[start..]).nth(1).unwrap_or_default();
            let line = text[start..].lines().next().unwrap_or_default();
            line.contains("/*") || macros.iter().any(|own| own.name == name)
        };
        if !text.match_indices("def").any(may_name_macro) {
            return Vec::new();
        }
        let lines = code_lines(text);
        // A program's file need not be one that gets the macros.
        let mut doubts =
            if self.cuda().is_some() { overrides(&macros, path, &lines) } else { Vec::new() };
        for switch in macros.iter().filter(|parameter| is_switch(parameter)) {
            doubts.extend(always_on(&switch.name, path, &lines));
        }
        doubts
    }

    /// Not so if a makefile or CMake gets it as a variable, as they may define it only where it is on.
    fn is_always_defined(&self, parameter: &Parameter) -> bool {
        if let Some(cuda) = self.cuda() {
            return cuda.is_macro(parameter);
        }
        let has = |part: &str| self.build.words.iter().any(|word| word.contains(part));
        self.build.header.is_some()
            || has(&format!("{{{HEADER}}}"))
            || has(&format!("-D{0}={{{0}}}", parameter.name)) && !has("cmake")
    }

    /// The message for a `#define` of `name` at `place`, which overrides the parameter.
    pub fn overridden(place: &str, name: &str) -> String {
        format!(
            "{place}: this `#define {name}` overrides the parameter, so every configuration would get its value; \
             put it between `#ifndef {name}` and `#endif`"
        )
    }
}

impl<'a> Directive<'a> {
    fn of(line: &'a str) -> Option<Self> {
        let text = line.trim_start().strip_prefix('#')?.trim_start();
        let kind = words(text).next()?;
        Some(Self { kind, rest: text.strip_prefix(kind)? })
    }

    fn opens(&self) -> bool {
        matches!(self.kind, "if" | "ifdef" | "ifndef")
    }

    /// How many of its mentions of `name` only ask whether it is defined.
    fn tests_of(&self, name: &str) -> usize {
        let parts: Vec<&str> = words(self.rest).collect();
        match self.kind {
            "ifdef" | "ifndef" | "elifdef" | "elifndef" => {
                usize::from(parts.first() == Some(&name))
            }
            "if" | "elif" => parts.windows(2).filter(|pair| *pair == ["defined", name]).count(),
            _ => 0,
        }
    }
}

/// A `#define` of a parameter that no `#if` guards. Under an `#if`, only the compiler can tell.
fn overrides(macros: &[&Parameter], path: &str, lines: &[String]) -> Vec<Doubt> {
    let (mut doubts, mut conditions) = (Vec::new(), Vec::<&str>::new());
    for (index, line) in lines.iter().enumerate() {
        let Some(directive) = Directive::of(line) else { continue };
        let mut parts = words(directive.rest);
        let name = parts.next().unwrap_or_default();
        match (directive.kind, macros.iter().find(|own| own.name == name)) {
            _ if directive.opens() => conditions.push(name),
            ("endif", _) => _ = conditions.pop(),
            // An include guard is no condition.
            ("define", None) if conditions == [name] && parts.next().is_none() => {
                conditions.clear()
            }
            ("define", Some(parameter)) if conditions.is_empty() => {
                let is_same =
                    |value: &Scalar| line.split_whitespace().last() == Some(&expression(value));
                if parameter.values.iter().all(is_same) {
                    continue;
                }
                let reads = |line: &String| mentions(line, name) && !mentions(line, "undef");
                let message = Spec::overridden(&format!("{path}:{}", index + 1), name);
                doubts.push(Doubt { message, is_plain: !lines[..index].iter().any(reads) });
            }
            _ => {}
        }
    }
    doubts
}

/// Whether it has a value for off, and at most one for on.
fn is_switch(parameter: &Parameter) -> bool {
    let is_off = |value: &Scalar| matches!(value, Scalar::Flag(false) | Scalar::Unsigned(0));
    let is_on = |value: &Scalar| matches!(value, Scalar::Flag(true) | Scalar::Unsigned(1));
    parameter.values.iter().any(is_off)
        && parameter.values.iter().all(|value| is_off(value) || is_on(value))
}

/// The first `#ifdef` of the switch `name` that takes being defined for being on.
fn always_on(name: &str, path: &str, lines: &[String]) -> Option<Doubt> {
    let is_mistaken = |&index: &usize| {
        Directive::of(&lines[index]).is_some_and(|directive| directive.tests_of(name) > 0)
            && !is_guard(name, &lines[index..])
    };
    let line = (0..lines.len()).find(is_mistaken)? + 1;
    let message = format!(
        "{path}:{line}: `{name}` is defined in every configuration, as 0 where it is off, so this test always takes it for on; \
         write `#if {name}` or `#if !{name}`"
    );
    Some(Doubt { message, is_plain: true })
}

/// Whether the conditional that starts `lines` reads the value of `name`, gives it one, or only
/// insists that it has one.
fn is_guard(name: &str, lines: &[String]) -> bool {
    let (mut depth, mut has_code) = (0, false);
    for (index, line) in lines.iter().enumerate() {
        let directive = Directive::of(line);
        let tests = directive.as_ref().map_or(0, |directive| directive.tests_of(name));
        let is_error = directive.as_ref().is_some_and(|directive| directive.kind == "error");
        if !is_error && words(line).filter(|word| *word == name).count() > tests {
            return true;
        }
        match directive {
            Some(directive) if index == 0 || directive.opens() => depth += 1,
            Some(Directive { kind: "endif", .. }) if depth == 1 => break,
            Some(Directive { kind: "endif", .. }) => depth -= 1,
            Some(Directive { kind: "error" | "else", .. }) => {}
            _ => has_code |= !line.trim().is_empty(),
        }
    }
    !has_code
}
