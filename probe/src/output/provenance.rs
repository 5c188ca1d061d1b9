//! The comment in a generated file that names the command that made it.

use std::env;

const HEADING: &str = "It is the output of:";
/// They follow the banner, and so the command is past the two lines in which Python looks for an
/// encoding.
const FIRST_LINE: usize = 1;
const LINES: usize = 2;

/// `text` with this process's command after its first line, in comments that `open` and `close`.
pub fn with_command(text: &str, comment: [&str; 2]) -> String {
    let arguments = env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned());
    with_arguments(text, arguments, comment)
}

/// The same for `probe` with these `arguments`.
pub fn with_arguments(
    text: &str,
    arguments: impl Iterator<Item = String>,
    [open, close]: [&str; 2],
) -> String {
    let comment = format!("{open}{HEADING}{close}\n{open}  {}{close}", command(arguments));
    let mut lines: Vec<&str> = text.split('\n').collect();
    lines.insert(FIRST_LINE.min(lines.len()), &comment);
    lines.join("\n")
}

/// Undoes [`with_command`].
pub fn without_command(text: &str) -> String {
    let mut lines: Vec<&str> = text.split('\n').collect();
    if lines.len() >= FIRST_LINE + LINES && lines[FIRST_LINE].contains(HEADING) {
        lines.drain(FIRST_LINE..FIRST_LINE + LINES);
    }
    lines.join("\n")
}

/// Without `-o` and `--check`, so that the text is the same wherever it goes.
fn command(mut arguments: impl Iterator<Item = String>) -> String {
    let mut words = vec!["probe".to_owned()];
    while let Some(word) = arguments.next() {
        if word == "-o" || word == "--output" {
            arguments.next();
        } else if !(word == "--check" || word.starts_with("-o") || word.starts_with("--output=")) {
            words.push(quoted(&word));
        }
    }
    words.join(" ")
}

/// As Bash reads it, with nothing that could end or continue a comment.
pub fn quoted(word: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_-./=:,+".contains(&byte);
    let is_quotable = |byte: u8| is_plain(byte) || b" ()".contains(&byte);
    if !word.is_empty() && word.bytes().all(is_plain) {
        return word.to_owned();
    }
    if word.bytes().all(is_quotable) {
        return format!("'{word}'");
    }
    let escape = |byte: u8| {
        if is_quotable(byte) { char::from(byte).to_string() } else { format!("\\x{byte:02x}") }
    };
    format!("$'{}'", word.bytes().map(escape).collect::<String>())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_path_cannot_leave_the_comment() {
        let words = ["emit", "a*/\nb", "-o", "x.h", "--check", "--kernel", "stencil(radius = 2)"];
        assert_eq!(
            super::command(words.into_iter().map(String::from)),
            r"probe emit $'a\x2a/\x0ab' --kernel 'stencil(radius = 2)'"
        );
    }
}
