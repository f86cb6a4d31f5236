//! Tree Borrows for one allocation, written to be read: a permission for every node and byte, and
//! every access visits them all. It shares no code with the runtime, whose oracle it is.

use std::ops::Range;

use Access::{Read, Write};
use Permission::{Cell, Conflicted, Disabled, Frozen, Reserved, ReservedIm, Unique};

/// Nodes are numbered in order of birth, so a parent's tag is less than its children's.
pub type Tag = usize;
pub const ROOT: Tag = 0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pointer {
    Tagged(Tag),
    Wildcard,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Shared,
    Mutable,
    Box,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Retag {
    pub kind: Kind,
    pub protected: bool,
    pub bytes: Range<usize>,
    /// The cell bytes among `bytes`, or `None` if the pointee is `Freeze`.
    pub cells: Option<Vec<Range<usize>>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Ub {
    Dangling,
    OutOfBounds,
    NoCandidate,
    /// A local access to a Disabled node.
    Invalidated,
    /// A local write to a node that began as Frozen.
    WriteThroughShared,
    /// A local write to a node that was Unique, and that a foreign read froze.
    WriteAfterFreeze,
    /// A local write to a protected node that has seen a foreign read.
    WriteAfterConflict,
    /// A foreign read of a protected Unique node.
    ReadOfProtected,
    /// A foreign write to bytes that a protected node has accessed.
    WriteToProtected,
    /// A deallocation through a strongly protected node.
    FreeOfProtected,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Permission {
    Cell,
    ReservedIm,
    Reserved,
    Conflicted,
    Unique,
    Frozen,
    Disabled,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Protector {
    Strong,
    Weak,
}

#[derive(Clone, Copy, Debug)]
struct Byte {
    permission: Permission,
    accessed: bool,
    /// Serves only to name the error.
    began_frozen: bool,
}

impl Retag {
    fn initial(&self, at: usize) -> Byte {
        let inside = self.bytes.contains(&at);
        let is_cell = match &self.cells {
            None => false,
            Some(cells) => !inside || cells.iter().any(|cell| cell.contains(&at)),
        };
        let permission = match (self.kind, is_cell) {
            (Kind::Shared, true) => Cell,
            (Kind::Shared, false) => Frozen,
            (_, true) if !self.protected => ReservedIm,
            _ => Reserved,
        };
        let accessed = inside && permission != Cell;
        Byte { permission, accessed, began_frozen: permission == Frozen }
    }
}

impl Byte {
    fn after_local(self, access: Access, protected: bool) -> Result<Self, Ub> {
        let permission = match (self.permission, access) {
            (Disabled, _) => return Err(Ub::Invalidated),
            (Frozen, Write) if self.began_frozen => return Err(Ub::WriteThroughShared),
            (Frozen, Write) => return Err(Ub::WriteAfterFreeze),
            (Conflicted, Write) if protected => return Err(Ub::WriteAfterConflict),
            (ReservedIm | Reserved | Conflicted, Write) => Unique,
            (same, _) => same,
        };
        Ok(Self { permission, accessed: true, ..self })
    }

    fn after_foreign(self, access: Access, protected: bool) -> Result<Self, Ub> {
        let permission = match (self.permission, access) {
            (same @ (Cell | ReservedIm | Disabled), _) => same,
            (_, Write) if protected && self.accessed => return Err(Ub::WriteToProtected),
            (_, Write) => Disabled,
            (Unique, Read) if protected => return Err(Ub::ReadOfProtected),
            (Unique, Read) => Frozen,
            (Reserved, Read) if protected => Conflicted,
            (same, Read) => same,
        };
        Ok(Self { permission, ..self })
    }
}

#[derive(Clone, Debug)]
struct Node {
    /// The node itself, then its ancestors. The last is the root of its tree.
    path: Vec<Tag>,
    exposed: bool,
    protector: Option<Protector>,
    bytes: Vec<Byte>,
}

/// After an error the state means nothing.
#[derive(Clone, Debug)]
pub struct Textbook {
    size: usize,
    freed: bool,
    nodes: Vec<Node>,
}

impl Textbook {
    pub fn new(size: usize) -> Self {
        let bytes = vec![Byte { permission: Unique, accessed: true, began_frozen: false }; size];
        let root = Node { path: vec![ROOT], exposed: false, protector: None, bytes };
        Self { size, freed: false, nodes: vec![root] }
    }

    pub fn access(
        &mut self,
        via: Pointer,
        access: Access,
        mut bytes: Range<usize>,
    ) -> Result<(), Ub> {
        self.check_bounds(via, &bytes)?;
        bytes.try_for_each(|at| self.access_byte(via, access, at))
    }

    pub fn retag(&mut self, via: Pointer, retag: &Retag) -> Result<Pointer, Ub> {
        self.read_for_retag(via, retag)?;
        Ok(self.add_node(via, retag))
    }

    /// The first half of a retag.
    pub fn read_for_retag(&mut self, via: Pointer, retag: &Retag) -> Result<(), Ub> {
        self.check_bounds(via, &retag.bytes)?;
        let mut read = retag.bytes.clone().filter(|&at| retag.initial(at).accessed);
        read.try_for_each(|at| self.access_byte(via, Read, at))
    }

    /// The second half of a retag.
    pub fn add_node(&mut self, via: Pointer, retag: &Retag) -> Pointer {
        let tag = self.nodes.len();
        let path = match via {
            Pointer::Tagged(parent) => [&[tag], &self.nodes[parent].path[..]].concat(),
            Pointer::Wildcard if self.wildcard_resolves(retag.bytes.start) => vec![tag],
            Pointer::Wildcard => return via,
        };
        let bytes = (0..self.size).map(|at| retag.initial(at)).collect();
        let strength = if retag.kind == Kind::Box { Protector::Weak } else { Protector::Strong };
        let protector = retag.protected.then_some(strength);
        self.nodes.push(Node { path, exposed: false, protector, bytes });
        Pointer::Tagged(tag)
    }

    pub fn expose(&mut self, tag: Tag) {
        self.nodes[tag].exposed = true;
    }

    pub fn exposed_nodes(&self) -> usize {
        self.nodes.iter().filter(|node| node.exposed).count()
    }

    pub fn is_freed(&self) -> bool {
        self.freed
    }

    /// Ends the protectors of one call, which are given in order of birth.
    pub fn release(&mut self, tags: &[Tag]) {
        for &tag in tags {
            for at in 0..self.size {
                self.release_byte(tag, at);
            }
        }
        for &tag in tags {
            self.nodes[tag].protector = None;
        }
    }

    pub fn free(&mut self, via: Pointer) -> Result<(), Ub> {
        if self.freed {
            return Err(Ub::Dangling);
        }
        self.access(via, Write, 0..self.size)?;
        let is_held = |node: &Node| {
            node.protector == Some(Protector::Strong)
                && node.bytes.iter().any(|byte| byte.accessed && byte.permission != Cell)
        };
        if self.nodes.iter().any(is_held) {
            return Err(Ub::FreeOfProtected);
        }
        self.freed = true;
        Ok(())
    }

    fn wildcard_resolves(&self, at: usize) -> bool {
        !self.freed && at < self.size && self.nodes.iter().any(|node| node.exposed)
    }

    fn check_bounds(&self, via: Pointer, bytes: &Range<usize>) -> Result<(), Ub> {
        match via {
            _ if bytes.is_empty() => Ok(()),
            _ if self.freed => Err(Ub::Dangling),
            _ if bytes.end > self.size => Err(Ub::OutOfBounds),
            Pointer::Wildcard if !self.wildcard_resolves(bytes.start) => Err(Ub::NoCandidate),
            _ => Ok(()),
        }
    }

    fn tags(&self) -> Range<Tag> {
        0..self.nodes.len()
    }

    fn root_of(&self, tag: Tag) -> Tag {
        *self.nodes[tag].path.last().unwrap()
    }

    fn roots(&self) -> Vec<Tag> {
        self.tags().filter(|&tag| self.root_of(tag) == tag).collect()
    }

    /// The nodes of one tree, children before parents.
    fn tree(&self, root: Tag) -> Vec<Tag> {
        self.tags().rev().filter(|&tag| self.root_of(tag) == root).collect()
    }

    /// Whether `tag` is `ancestor` or lies below it.
    fn is_within(&self, tag: Tag, ancestor: Tag) -> bool {
        self.nodes[tag].path.contains(&ancestor)
    }

    fn update(&mut self, tag: Tag, at: usize, access: Access, is_local: bool) -> Result<(), Ub> {
        let node = &mut self.nodes[tag];
        let (byte, protected) = (&mut node.bytes[at], node.protector.is_some());
        *byte = match is_local {
            true => byte.after_local(access, protected)?,
            false => byte.after_foreign(access, protected)?,
        };
        Ok(())
    }

    fn access_byte(&mut self, via: Pointer, access: Access, at: usize) -> Result<(), Ub> {
        for root in self.roots() {
            match via {
                Pointer::Tagged(tag) if self.root_of(tag) == root => {
                    for node in self.tree(root) {
                        self.update(node, at, access, self.is_within(tag, node))?;
                    }
                }
                Pointer::Tagged(tag) => self.guess(root, self.root_of(tag), access, at)?,
                Pointer::Wildcard => self.guess(root, Tag::MAX, access, at)?,
            }
        }
        Ok(())
    }

    fn candidates(&self, root: Tag, access: Access, at: usize) -> Vec<Tag> {
        let allows =
            |node: &Node| node.bytes[at].after_local(access, node.protector.is_some()).is_ok();
        let is_candidate = |&tag: &Tag| self.nodes[tag].exposed && allows(&self.nodes[tag]);
        self.tree(root).into_iter().filter(is_candidate).collect()
    }

    /// An access that reaches this tree, if at all, through an exposed node older than `bound`.
    fn guess(&mut self, root: Tag, bound: Tag, access: Access, at: usize) -> Result<(), Ub> {
        if root == ROOT && !self.candidates(root, access, at).iter().any(|&tag| tag < bound) {
            return Err(Ub::NoCandidate);
        }
        for node in self.tree(root) {
            let candidates = self.candidates(root, access, at);
            let within = candidates.iter().filter(|&&tag| self.is_within(tag, node)).count();
            if node > bound || within == 0 {
                self.update(node, at, access, false)?;
            } else if root == ROOT && within == candidates.len() {
                self.update(node, at, access, true)?;
            }
        }
        Ok(())
    }

    /// A release is never blamed: what it cannot do is left undone.
    fn release_byte(&mut self, tag: Tag, at: usize) {
        let access = match self.nodes[tag].bytes[at] {
            Byte { accessed: false, .. } | Byte { permission: Cell, .. } => return,
            Byte { permission: Unique, .. } => Write,
            _ => Read,
        };
        let own_root = self.root_of(tag);
        let oldest_exposed =
            self.tags().find(|&node| self.nodes[node].exposed && self.is_within(node, tag));
        for root in self.roots() {
            if root == own_root {
                for node in self.tree(root) {
                    if node == tag || !self.is_within(node, tag) {
                        let _ = self.update(node, at, access, self.is_within(tag, node));
                    }
                }
            } else if oldest_exposed.is_none_or(|oldest| root < oldest) {
                let _ = self.guess(root, own_root, access, at);
            }
        }
    }
}
