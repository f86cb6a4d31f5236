//! Safe code that formats, parses and searches text.

include!("../../support/cases.rs");

use std::borrow::Cow;
use std::error::Error;
use std::ffi::{CString, OsString};
use std::fmt::{self, Write as _};
use std::io::{BufRead, Cursor, Read, Write as _};

fn formatting() {
    #[derive(Debug)]
    enum Shape<'a> {
        Named { name: &'a str, sides: Option<u8> },
        Group(Vec<Shape<'a>>),
    }
    let shape = Shape::Group(vec![Shape::Named { name: "kite\n", sides: Some(4) }]);
    assert_eq!(format!("{shape:?}"), r#"Group([Named { name: "kite\n", sides: Some(4) }])"#);
    assert_eq!(format!("{shape:#?}").lines().count(), 10);
    let (mut line, width) = (String::new(), 9);
    write!(line, "{:>width$.2}|{:#06x}|{:e}|{:^5}|{}", 2.5f64, 255, 1200.0f32, 'é', u128::MAX).unwrap();
    assert_eq!(line, "     2.50|0x00ff|1.2e3|  é  |340282366920938463463374607431768211455");
    assert!(format!("{:p}", &line).starts_with("0x"));
    println!("{line}");
}

fn searching() {
    let mut text = "Ärger im Büro, ".repeat(30);
    text.insert_str(0, "» ");
    text.retain(|letter| letter != ',');
    text.replace_range(..2, ">>");
    assert_eq!(text.matches("Büro").count(), 30);
    assert_eq!(text.to_uppercase().rsplit_once("IM").unwrap().1.trim(), "BÜRO");
    assert_eq!(text.split_whitespace().collect::<Vec<_>>().join("-").chars().count(), 422);
    assert_eq!(String::from_utf16(&text.encode_utf16().collect::<Vec<_>>()).unwrap(), text);
    assert!(matches!(String::from_utf8_lossy(&text.as_bytes()[..4]), Cow::Owned(_)));
    assert_eq!(text.drain(..3).as_str(), ">> ");
    assert_eq!(CString::new(text.clone()).unwrap().into_string().unwrap(), text);
    assert_eq!(OsString::from(&text).to_ascii_lowercase().len(), text.len());
}

fn boxed_errors() {
    #[derive(Debug)]
    struct Context(String, Box<dyn Error + Send + Sync>);
    impl fmt::Display for Context {
        fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
            write!(f, "{}: {}", self.0, self.1)
        }
    }
    impl Error for Context {}
    assert_eq!("6.25e-2".parse(), Ok(0.0625));
    let cause = "x".parse::<i8>().unwrap_err();
    let mut error = std::io::Error::other(Context("port".into(), cause.into()));
    error.get_mut().unwrap().downcast_mut::<Context>().unwrap().0.push('!');
    assert_eq!(error.to_string(), "port!: invalid digit found in string");
}

fn buffered_streams() {
    let mut writer = std::io::BufWriter::with_capacity(16, Vec::new());
    (0..100).for_each(|number| writeln!(writer, "{number}").unwrap());
    let bytes = writer.into_inner().unwrap();
    let reader = std::io::BufReader::with_capacity(7, Cursor::new(&bytes).chain(&b"50"[..]));
    assert_eq!(reader.lines().map(|line| line.unwrap().parse::<u32>().unwrap()).sum::<u32>(), 5000);
}

cases![formatting, searching, boxed_errors, buffered_streams];
