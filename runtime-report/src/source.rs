//! Lines of source code, and the part of one that a location stands for.

use std::ops::Range;

use bsan_abi::Site;

use crate::location::Location;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

#[derive(Debug, PartialEq, Eq)]
pub struct Excerpt {
    pub text: String,
    pub span: Range<usize>,
}

impl Excerpt {
    /// Fails if the file is gone, or has changed so much that the location is not in it.
    pub fn read(location: &Location) -> Option<Self> {
        // A program compiled from a pipe names `/dev/stdin`, which would block.
        let file = location.path.is_file().then(|| crate::files::read(&location.path))??;
        Self::find(&file, location)
    }

    /// The whole line, with its indentation and spacing left out of account.
    pub fn compact(&self) -> String {
        self.text.split_whitespace().collect::<Vec<_>>().join(" ")
    }

    fn find(file: &[u8], location: &Location) -> Option<Self> {
        let file = file.strip_prefix(BYTE_ORDER_MARK).unwrap_or(file);
        let mut lines = file.split(|byte| *byte == b'\n');
        let line = lines.nth(location.line.checked_sub(1)? as usize)?.trim_ascii_end();
        let mut column = location.column.saturating_sub(1) as usize;
        // rustc places a return just past the function's closing brace.
        if column == line.len() && line.ends_with(b"}") {
            column -= 1;
        }
        // Decoding the halves apart keeps the column right whatever the encoding is.
        let (before, after) = line.split_at_checked(column)?;
        let before = String::from_utf8_lossy(before);
        let text = format!("{before}{}", String::from_utf8_lossy(after));
        let start = text.len() - text[before.len()..].trim_start().len();
        let name = location.name.as_ref().filter(|name| !name.starts_with(Site::CAPTURE));
        let declared = name.and_then(|name| find_word(&text, start, name));
        let span = match declared {
            Some(name) if location.column == 0 => name,
            // A reference's place has a name too, but lies at the expression that made it.
            Some(name)
                if matches!(text[start..name.start].trim(), "" | "mut" | "ref" | "ref mut") =>
            {
                start..name.end
            }
            _ => assignment_start(&text, start)..start + expression_length(&text[start..])?,
        };
        Some(Self { text, span })
    }
}

fn find_word(text: &str, from: usize, word: &str) -> Option<Range<usize>> {
    let is_letter = |letter: char| letter.is_alphanumeric() || letter == '_';
    let mut found =
        text[from..].match_indices(word).map(|(at, _)| from + at..from + at + word.len());
    found
        .find(|at| !text[..at.start].ends_with(is_letter) && !text[at.end..].starts_with(is_letter))
}

/// Clang places an assignment at its operator, but the memory is what stands before that.
fn assignment_start(text: &str, at: usize) -> usize {
    let operator =
        text[at..].trim_start_matches(['+', '-', '*', '/', '%', '&', '|', '^', '<', '>']);
    if !operator.starts_with('=') || operator.starts_with("==") {
        return at;
    }
    let mut depth = 0;
    let before = text[..at].rfind(|letter| {
        match letter {
            ')' | ']' => depth += 1,
            '(' | '[' if depth > 0 => depth -= 1,
            _ => return depth == 0 && "([{};,=".contains(letter),
        }
        false
    });
    text.len() - text[before.map_or(0, |end| end + 1)..].trim_start().len()
}

/// Debug information says only where an expression starts. It is taken to run until something that
/// must end it, in Rust and C alike.
fn expression_length(text: &str) -> Option<usize> {
    let mut depth = 0;
    let mut in_string = false;
    let mut escaped = false;
    let end = text.char_indices().find(|&(at, letter)| {
        let rest = &text[at..];
        match letter {
            _ if escaped => escaped = false,
            '\\' => escaped = true,
            '"' if !rest.starts_with("\"'") => in_string = !in_string,
            _ if in_string => {}
            '{' if depth == 0 && !rest.contains('}') => return true,
            '(' | '[' | '{' => depth += 1,
            ')' | ']' | '}' | ';' | ',' if depth == 0 => return true,
            ')' | ']' | '}' => depth -= 1,
            _ => return rest.starts_with("//") || rest.starts_with("/*"),
        }
        false
    });
    let length = text[..end.map_or(text.len(), |(at, _)| at)].trim_end().len();
    Some(length.max(text.chars().next()?.len_utf8()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn marked(file: &[u8], line: u32, column: u32, name: Option<&str>) -> Option<String> {
        let location = Location { line, column, name: name.map(Into::into), ..Location::default() };
        Excerpt::find(file, &location).map(|excerpt| excerpt.text[excerpt.span].into())
    }

    #[test]
    fn expressions() {
        for (line, column, expected) in [
            ("unsafe { *p = f(1, \");\") }; // x", 10, "*p = f(1, \");\")"),
            ("g(&mut a[0], b)", 3, "&mut a[0]"),
            ("{ f(a, b)[0] += 1; }", 14, "f(a, b)[0] += 1"),
            ("  }", 4, "}"),
            ("if *p == 1 {", 4, "*p == 1"),
            ("\t} // end", 2, "}"),
            ("    x = 1 // note", 0, "x = 1"),
            ("let é = *ü;", 10, "*ü"),
        ] {
            assert_eq!(marked(line.as_bytes(), 1, column, None).as_deref(), Some(expected));
        }
    }

    #[test]
    fn declarations_mark_the_name() {
        assert_eq!(marked(b"let mut t = 1;", 1, 0, Some("t")).as_deref(), Some("t"));
        assert_eq!(marked(b"let mut t = 1;", 1, 5, Some("t")).as_deref(), Some("mut t"));
        assert_eq!(marked(b"let t = &t[0];", 1, 9, Some("t")).as_deref(), Some("&t[0]"));
    }

    #[test]
    fn encodings_and_line_ends() {
        assert_eq!(marked(b"\xef\xbb\xbfa = 1\r\nb\r\n", 1, 1, None).as_deref(), Some("a = 1"));
        assert_eq!(marked(b"x\r\n/* \xe9\xe9 */ *p\r\n", 2, 10, None).as_deref(), Some("*p"));
    }

    #[test]
    fn places_outside_the_file() {
        for (line, column) in [(0, 0), (2, 0), (9, 1), (1, 3), (1, 40)] {
            assert_eq!(marked(b"ab\n", line, column, None), None);
        }
    }
}
