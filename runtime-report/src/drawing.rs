//! Draws borrow trees and lists traces. Neither shows an address, so that reruns print the same.

use std::path::Path;

use annotate_snippets::renderer::{AnsiColor, Style};

use crate::details::{BorrowTree, Branch, Permit, Role, Step, Trace};
use crate::location::Location;
use crate::violation::{Action, Allocation, Place, Reference, ReferenceKind};
use crate::wording::{self, Locate};

/// Besides the references that have a role, a report's tree shows this many, and a whole tree that many.
const ROOM_IN_REPORT: usize = 6;
const ROOM_IN_WHOLE: usize = 60;

const HEADING: Style = Style::new().bold();
const CULPRIT: Style = AnsiColor::BrightRed.on_default().bold();

pub struct Canvas<'a> {
    pub allocation: &'a Allocation,
    pub locate: Locate<'a>,
    pub current_directory: &'a Path,
    pub colored: bool,
}

impl Canvas<'_> {
    pub fn tree_of_fault(&self, tree: &BorrowTree) -> String {
        self.tree(tree, ROOM_IN_REPORT)
    }

    pub fn whole_tree(&self, tree: &BorrowTree) -> String {
        self.tree(tree, ROOM_IN_WHOLE)
    }

    pub fn ended(&self) -> String {
        let ended = self.shown(self.allocation.ended.unwrap_or_default());
        let made = self.shown(self.allocation.made);
        format!("it dangles: {}, from {made}, ended at {ended}", self.memory())
    }

    /// The value of the option `trace` that picks out this allocation.
    pub fn trace_option(&self) -> String {
        let Some(made) = self.location(self.allocation.made) else { return "trace=1".into() };
        let line = format!("{}:{}", made.shown_path(self.current_directory), made.line);
        let file = made.path.file_name().unwrap_or_default().to_string_lossy();
        // The help is pasted into a shell, so it holds nothing that would need quotes.
        let is_plain = |letter: char| letter.is_alphanumeric() || "/._-+:".contains(letter);
        let choices = [line, format!("{file}:{}", made.line)];
        let plain = choices.iter().find(|choice| choice.chars().all(is_plain));
        format!("trace={}", plain.map_or("1", String::as_str))
    }

    fn location(&self, place: Place) -> Option<Location> {
        (self.locate)(place).filter(|location| location.line != 0)
    }

    fn shown(&self, place: Place) -> String {
        self.location(place)
            .map_or("an unknown place".into(), |at| at.shown(self.current_directory))
    }

    fn memory(&self) -> String {
        wording::memory_name(self.allocation, self.locate)
    }

    fn name(&self, reference: &Reference) -> String {
        match reference.kind {
            ReferenceKind::Owner => self.memory(),
            _ => wording::reference_name(reference, self.locate),
        }
    }

    fn paint(&self, style: Style, text: &str) -> String {
        if self.colored { format!("{style}{text}{style:#}") } else { text.into() }
    }

    fn tree(&self, tree: &BorrowTree, room: usize) -> String {
        let branches = &tree.branches;
        let (is_shown, crowded_out) = self.choose(branches, room);
        let mut children = vec![Vec::new(); branches.len()];
        // The nearest shown branch at or above each.
        let mut nearest = vec![0; branches.len()];
        for (index, branch) in branches.iter().enumerate().skip(1) {
            nearest[index] = if is_shown[index] { index } else { nearest[branch.parent] };
            children[nearest[branch.parent]].extend(is_shown[index].then_some(index));
        }

        let mut rows = Vec::new();
        let mut pending = vec![(0, String::new(), String::new())];
        while let Some((index, own_lines, lines_below)) = pending.pop() {
            let branch = &branches[index];
            let number = branch.number.map(|number| format!("#{number} ")).unwrap_or_default();
            rows.push((format!("{own_lines}{number}{}", self.name(&branch.reference)), branch));
            for (from_last, &child) in children[index].iter().rev().enumerate() {
                let (own, below) =
                    if from_last == 0 { ("└─ ", "   ") } else { ("├─ ", "│  ") };
                pending.push((
                    child,
                    format!("{lines_below}{own}"),
                    format!("{lines_below}{below}"),
                ));
            }
        }

        let heading = format!("borrow tree at offset {} of {}:", tree.offset, self.memory());
        let mut lines = vec![self.paint(HEADING, &heading)];
        let width = rows.iter().map(|(name, _)| name.chars().count()).max().unwrap_or(0);
        for (name, branch) in rows {
            let (permit, place) = (permit(branch.permit), self.shown(branch.reference.made));
            let row = format!("{name:width$}  {permit:9}  {place}{}", remarks(branch));
            let is_culprit = branch.roles.contains(&Role::Culprit);
            lines.push(format!("   {}", if is_culprit { self.paint(CULPRIT, &row) } else { row }));
        }
        let omitted = tree.omitted + crowded_out;
        lines.extend((omitted > 0).then(|| format!("   ... and {omitted} more")));
        lines.join("\n")
    }

    /// Which branches to show, and how many more deserved it. A mere link that adds no line of the
    /// user's does not.
    fn choose(&self, branches: &[Branch], room: usize) -> (Vec<bool>, usize) {
        let mut is_shown = vec![false; branches.len()];
        // The places of the nearest shown branches below each.
        let mut below: Vec<Vec<Option<Location>>> = vec![Vec::new(); branches.len()];
        for (index, branch) in branches.iter().enumerate().rev() {
            let (location, lower) =
                (self.location(branch.reference.made), std::mem::take(&mut below[index]));
            let adds_line = location.as_ref().is_some_and(|own| match &lower[..] {
                [Some(only)] => !only.is_same_line(own),
                _ => true,
            });
            is_shown[index] =
                index == 0 || !branch.roles.is_empty() || lower.len() > 1 || adds_line;
            below[branch.parent].extend(if is_shown[index] { vec![location] } else { lower });
        }
        let is_optional = |&index: &usize| is_shown[index] && branches[index].roles.is_empty();
        let optional: Vec<usize> = (1..branches.len()).filter(is_optional).collect();
        let middle = optional.get(room / 2..optional.len().saturating_sub(room / 2)).unwrap_or(&[]);
        middle.iter().for_each(|&index| is_shown[index] = false);
        (is_shown, middle.len())
    }

    pub fn trace(&self, trace: &Trace) -> String {
        let mut threads: Vec<i32> = Vec::new();
        for step in &trace.steps {
            threads.extend((!threads.contains(&step.thread)).then_some(step.thread));
        }
        let mut lines = vec![self.paint(HEADING, &format!("trace of {}:", self.memory()))];
        lines
            .extend((trace.dropped > 0).then(|| format!("   ... {} earlier steps", trace.dropped)));
        for step in &trace.steps {
            let mut line = format!("   {} at {}", self.step(step), self.shown(step.event.place));
            if step.count > 1 {
                line += &format!(", {} times", step.count);
            }
            if threads.len() > 1 {
                let number = threads.iter().take_while(|thread| **thread != step.thread).count();
                line += &format!(", on thread {}", number + 1);
            }
            lines.push(line);
        }
        lines.join("\n")
    }

    fn step(&self, step: &Step) -> String {
        let via = step.via.map_or("a pointer cast from an integer".into(), |it| format!("#{it}"));
        let bytes = &step.bytes;
        match (step.event.action, &step.made) {
            (_, Some((number, reference))) => {
                format!("{via} lends {bytes:?} to #{number} ({})", self.name(reference))
            }
            (Action::Allocate, _) => format!("#0 is made, with bytes {bytes:?},"),
            (Action::Free, _) => "#0 ends".into(),
            (Action::Release, _) => format!("{via} is no longer protected"),
            (Action::Write, _) => format!("{via} writes {bytes:?}"),
            (Action::Retag, _) => format!("{via} reborrows {bytes:?}"),
            (Action::Read | Action::Offset, _) => format!("{via} reads {bytes:?}"),
        }
    }
}

fn permit(permit: Permit) -> &'static str {
    match permit {
        Permit::Writable => "writable",
        Permit::Written => "written",
        Permit::ReadOnly => "read-only",
        Permit::Invalid => "invalid",
        Permit::Cell => "cell",
    }
}

fn remarks(branch: &Branch) -> String {
    let roles = branch.roles.iter().map(|role| match role {
        Role::Pointer => "the pointer",
        Role::Culprit => "forbids the access",
        Role::LastWriter => "wrote last",
        Role::Reader => "read the memory",
    });
    let remarks: Vec<&str> = roles.chain(branch.is_protected.then_some("protected")).collect();
    if remarks.is_empty() { String::new() } else { format!("  <- {}", remarks.join(", ")) }
}
