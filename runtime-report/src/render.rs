//! Lays a report out in rustc's style.

use std::path::PathBuf;

use annotate_snippets::{AnnotationKind, Element, Group, Level, Origin, Renderer, Snippet};

use crate::backtrace::Backtrace;
use crate::drawing::Canvas;
use crate::location::Location;
use crate::options::BacktraceStyle;
use crate::options::Traced;
use crate::source::Excerpt;
use crate::violation::{Problem, Violation};
use crate::wording::{self, Locate};

/// Explanations are wrapped at this many characters.
const TEXT_WIDTH: usize = 88;

pub struct Style {
    pub colored: bool,
    pub backtrace: BacktraceStyle,
    pub current_directory: PathBuf,
}

pub fn report(
    violation: &Violation,
    locate: Locate,
    backtrace: &Backtrace,
    style: &Style,
) -> String {
    let fault = backtrace.fault(locate(violation.event.place));
    let story = wording::tell(violation, locate, &fault);

    let heading = if violation.problem.is_leak() { "memory leak" } else { "Undefined Behavior" };
    let title = Level::ERROR.primary_title(format!("{heading}: {}", story.title));
    let mut first = Group::with_title(title);
    let mut is_labelled = false;
    if let Some(location) = &fault.location {
        let place = place(location, Some(&story.label), style);
        is_labelled = matches!(place, Element::Cause(_));
        first = first.element(place);
    }
    if !is_labelled {
        first = first.element(Level::NOTE.message(&story.label));
    }
    if let Some(function) = fault.inside {
        first = first.element(Level::NOTE.message(format!("this happens inside `{function}`")));
    }
    first = first.element(Level::NOTE.message(wrap(story.rule)));
    first = first.elements(story.help.map(|help| Level::HELP.message(wrap(help))));

    let mut groups = vec![first];
    for note in &story.notes {
        let group = Group::with_title(Level::NOTE.secondary_title(&note.text));
        groups.push(group.elements(note.location.as_ref().map(|at| place(at, None, style))));
    }
    let renderer = if style.colored { Renderer::styled() } else { Renderer::plain() };
    let mut text = renderer.render(&groups) + "\n";
    let frames = backtrace.render(style.backtrace, &style.current_directory);
    for list in details(violation, locate, style).into_iter().chain(frames) {
        text += &format!("\n{list}\n");
    }
    text + "\n"
}

/// The borrow tree and the trace, or how to get a trace.
fn details(violation: &Violation, locate: Locate, style: &Style) -> Vec<String> {
    let has_tree = !matches!(violation.problem, Problem::Fault(_));
    let Some(allocation) = violation.allocation.as_ref().filter(|_| has_tree) else {
        return Vec::new();
    };
    let Style { colored, ref current_directory, .. } = *style;
    let canvas = Canvas { allocation, locate, current_directory, colored };
    let mut tree = violation.details.tree.as_ref().map(|tree| canvas.tree_of_fault(tree));
    let mut trace = violation.details.trace.as_ref().map(|trace| canvas.trace(trace));
    if trace.is_none() {
        let option = canvas.trace_option();
        if crate::options::get().trace != Traced::Nothing {
            trace = Some(format!("this memory was not traced; BSAN_OPTIONS={option} traces it"));
        } else if let Some(tree) = &mut tree {
            *tree += &format!("\n   BSAN_OPTIONS={option} lists every step that led here");
        }
    }
    tree.into_iter().chain(trace).collect()
}

/// A snippet, or only its heading if the source cannot be read.
fn place<'a>(location: &Location, label: Option<&'a str>, style: &Style) -> Element<'a> {
    let path = location.shown_path(&style.current_directory);
    let line = location.line as usize;
    match Excerpt::read(location) {
        Some(Excerpt { text, span }) => {
            let mark = AnnotationKind::Primary.span(span).label(label);
            Snippet::source(text).path(path).line_start(line).annotation(mark).into()
        }
        None => Origin::path(path).line(line).char_column(location.column.max(1) as usize).into(),
    }
}

fn wrap(text: &str) -> String {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split(' ') {
        match lines.last_mut() {
            Some(line) if line.len() + 1 + word.len() <= TEXT_WIDTH => line.extend([" ", word]),
            _ => lines.push(word.into()),
        }
    }
    lines.join("\n")
}
