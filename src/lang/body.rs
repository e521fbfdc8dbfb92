//! The contents of a file or block, in either syntax.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::Expr;
use super::expr::Form;
use crate::addr::Name;
use crate::diag::{Diagnostic, Diagnostics, Span};

/// Attributes and blocks, in the order written. It clones in constant time.
///
/// JSON does not show which is which, so a body is read by saying which names are blocks.
#[derive(Clone, Debug)]
pub struct Body {
    items: Arc<[Item]>,
    span: Span,
    whole: Option<Span>,
}

#[derive(Clone, Debug)]
pub(super) enum Item {
    Attribute(Attribute),
    Block(Block),
    /// A JSON property: an attribute, or any number of blocks.
    Property(Attribute),
}

#[derive(Clone, Debug)]
pub struct Attribute {
    pub name: Name,
    pub name_span: Span,
    pub expr: Expr,
}

#[derive(Clone, Debug)]
pub struct Block {
    pub ty: Name,
    pub labels: Vec<Label>,
    pub body: Body,
    /// The type and labels, without the braces.
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Label {
    pub text: Name,
    pub span: Span,
}

/// A body once it has been read. No attribute is repeated.
#[derive(Clone, Debug, Default)]
pub struct Content {
    pub attributes: Vec<Attribute>,
    pub blocks: Vec<Block>,
}

impl Content {
    pub fn attribute(&self, name: &str) -> Option<&Attribute> {
        self.attributes.iter().find(|attribute| &*attribute.name == name)
    }

    pub fn expr(&self, name: &str) -> Option<&Expr> {
        self.attribute(name).map(|attribute| &attribute.expr)
    }

    pub fn blocks_of<'a>(&'a self, ty: &'a str) -> impl Iterator<Item = &'a Block> {
        self.blocks.iter().filter(move |block| &*block.ty == ty)
    }
}

impl Body {
    pub(super) fn new(items: Vec<Item>, span: Span) -> Self {
        Self { items: items.into(), span, whole: None }
    }

    pub(super) fn written_at(self, whole: Span) -> Self {
        Self { whole: Some(whole), ..self }
    }

    /// A native block from its type to its closing brace, or an object in JSON. A native file has
    /// none, and neither has a body that was put together from others.
    pub fn whole(&self) -> Option<&Span> {
        self.whole.as_ref()
    }

    pub fn empty(span: Span) -> Self {
        Self::new(Vec::new(), span)
    }

    pub fn from_content(content: Content, span: Span) -> Self {
        let attributes = content.attributes.into_iter().map(Item::Attribute);
        Self::new(attributes.chain(content.blocks.into_iter().map(Item::Block)).collect(), span)
    }

    pub(super) fn items(&self) -> &[Item] {
        &self.items
    }

    /// The header of the block that the body belongs to, or the start of the file.
    pub fn span(&self) -> &Span {
        &self.span
    }

    pub fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    /// Everything in the body. `labels` says how many labels a block of that name takes, or `None`
    /// if the name is not a block's.
    ///
    /// A block with the wrong number of labels is reported and left out. Names are not checked:
    /// native syntax gives an unexpected block as a block, and JSON gives it as an attribute.
    pub fn content(
        &self,
        labels: impl Fn(&str) -> Option<usize>,
        diagnostics: &mut Diagnostics,
    ) -> Content {
        let mut content = Content::default();
        let mut properties = HashMap::new();
        for item in self.items() {
            match item {
                Item::Attribute(attribute) => content.attributes.push(attribute.clone()),
                Item::Block(block) => match labels(&block.ty) {
                    Some(count) if count != block.labels.len() => {
                        diagnostics.push(wrong_labels(block, count));
                    }
                    _ => content.blocks.push(block.clone()),
                },
                Item::Property(property) => {
                    if let Some(count) = labels(&property.name) {
                        content.blocks.extend(
                            diagnostics.keep(property.as_blocks(count)).into_iter().flatten(),
                        );
                    } else if let Some(first) = properties.insert(&property.name, property) {
                        diagnostics.push(repeated(first, property));
                    } else {
                        content.attributes.push(property.clone());
                    }
                }
            }
        }
        content
    }

    /// The attributes of a body that may hold no block, such as `locals` or a `.tfvars` file.
    pub fn attributes(&self, diagnostics: &mut Diagnostics) -> Vec<Attribute> {
        let content = self.content(|_| None, diagnostics);
        diagnostics.extend(content.blocks.iter().map(|block| {
            Diagnostic::error(format!("The block \"{}\" is not allowed here", block.ty))
                .detail(format!("Only arguments are, as in `{} = ...`.", block.ty))
                .at(&block.span)
        }));
        content.attributes
    }

    /// Splits the body into the items whose names are `wanted` and the rest, both still unread.
    pub fn partition(&self, wanted: impl Fn(&str) -> bool) -> (Body, Body) {
        let (taken, rest) = self.items.iter().cloned().partition(|item| wanted(item.name()));
        (Self::new(taken, self.span.clone()), Self::new(rest, self.span.clone()))
    }

    /// This body under an override file's: whatever `other` names replaces all of that name here.
    /// A `dynamic` block goes by the name of the blocks that it makes.
    pub fn overridden_by(&self, other: &Body) -> Body {
        let (base, other) = (self.with_dynamic_read(), other.with_dynamic_read());
        let replaced: HashSet<_> = other.iter().map(Item::makes).collect();
        let kept = base.iter().filter(|item| !replaced.contains(item.makes()));
        Self::new(kept.chain(&other).cloned().collect(), self.span.clone())
    }

    /// The items, with JSON's `dynamic` property read as blocks where it can be.
    pub(super) fn with_dynamic_read(&self) -> Vec<Item> {
        let read = |item: &Item| {
            if let Item::Property(property) = item
                && &*property.name == "dynamic"
                && let Ok(blocks) = property.as_blocks(1)
            {
                return blocks.into_iter().map(Item::Block).collect();
            }
            vec![item.clone()]
        };
        self.items.iter().flat_map(read).collect()
    }

    /// A JSON object as a body. The name `//` marks a comment.
    pub(super) fn from_json(properties: &[(Expr, Expr)], span: Span) -> Self {
        let items = properties.iter().filter_map(|(key, value)| {
            let Label { text: name, span: name_span } = Label::from_json(key);
            let property = Attribute { name, name_span, expr: value.clone() };
            (&*property.name != "//").then_some(Item::Property(property))
        });
        Self::new(items.collect(), span)
    }
}

impl Item {
    fn name(&self) -> &str {
        match self {
            Self::Attribute(attribute) | Self::Property(attribute) => &attribute.name,
            Self::Block(block) => &block.ty,
        }
    }

    pub(super) fn makes(&self) -> &str {
        match self {
            Self::Block(Block { ty, labels, .. }) if &**ty == "dynamic" && labels.len() == 1 => {
                &labels[0].text
            }
            _ => self.name(),
        }
    }
}

impl Label {
    fn from_json(key: &Expr) -> Self {
        let text = if let Form::JsonString { text, .. } = key.form() { text } else { "" };
        Self { text: text.into(), span: key.span().clone() }
    }
}

impl Attribute {
    /// From the name to the end of the value.
    pub fn span(&self) -> Span {
        self.name_span.to(self.expr.span())
    }

    /// A JSON property as blocks: one layer of objects for each label, then the bodies.
    fn as_blocks(&self, labels: usize) -> Result<Vec<Block>, Diagnostic> {
        let mut layer = vec![(Vec::new(), &self.expr)];
        for _ in 0..labels {
            let mut next = Vec::new();
            for (above, value) in layer {
                let objects = self.objects_in(value, "an object whose keys are its labels")?;
                if objects.iter().all(|properties| properties.is_empty()) {
                    let summary = format!("The \"{}\" block lacks a label", self.name);
                    let detail = "In JSON, each label is a key of this object.";
                    return Err(Diagnostic::error(summary).detail(detail).at(value.span()));
                }
                for (key, value) in objects.into_iter().flatten() {
                    next.push(([above.clone(), vec![Label::from_json(key)]].concat(), value));
                }
            }
            layer = next;
        }
        let mut blocks = Vec::new();
        for (labels, value) in layer {
            if matches!(value.form(), Form::Literal(literal) if literal.is_null()) {
                continue;
            }
            let span = labels.last().map_or(&self.name_span, |label: &Label| &label.span);
            let objects = self.objects_in(value, "an object, or an array of objects")?;
            let written = value.as_list().unwrap_or(std::slice::from_ref(value));
            for (properties, object) in objects.into_iter().zip(written) {
                let body =
                    Body::from_json(properties, span.clone()).written_at(object.span().clone());
                let (ty, labels, span) = (self.name.clone(), labels.clone(), span.clone());
                blocks.push(Block { ty, labels, body, span });
            }
        }
        Ok(blocks)
    }

    fn objects_in<'a>(
        &self,
        value: &'a Expr,
        expected: &str,
    ) -> Result<Vec<Object<'a>>, Diagnostic> {
        let object = |value: &'a Expr| {
            value.as_map().ok_or_else(|| {
                Diagnostic::error(format!("Invalid \"{}\" block", self.name))
                    .detail(format!("In JSON, this must be {expected}."))
                    .at(value.span())
            })
        };
        value.as_list().unwrap_or(std::slice::from_ref(value)).iter().map(object).collect()
    }
}

type Object<'a> = &'a [(Expr, Expr)];

pub(super) fn repeated(first: &Attribute, again: &Attribute) -> Diagnostic {
    Diagnostic::error(format!("The argument \"{}\" is set twice", again.name))
        .detail(format!("It is first set at {}. Remove one of the two.", first.name_span))
        .at(&again.name_span)
}

fn wrong_labels(block: &Block, expected: usize) -> Diagnostic {
    let takes = match expected {
        0 => "no label".into(),
        1 => "one label".into(),
        _ => format!("{expected} labels"),
    };
    Diagnostic::error(format!("A \"{}\" block takes {takes}", block.ty))
        .detail(format!("This one has {}.", block.labels.len()))
        .at(block.labels.get(expected).map_or(&block.span, |extra| &extra.span))
}
