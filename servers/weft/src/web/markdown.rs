//! HTML as Markdown, for pages within limits of depth and size.

mod inline;
mod list;
mod math;
mod spacing;
mod table;
mod visible;

use std::thread;
use std::time::{Duration, Instant};

use grove_mcp::{Error, Result, ResultExt};
use htmd::HtmlToMarkdown;
use htmd::options::Options;
use html5ever::tendril::TendrilSink;
use html5ever::{ParseOpts, parse_document};
use markup5ever_rcdom::{Handle, NodeData, RcDom};
use tokio::sync::{Semaphore, oneshot};

use self::table::Tables;

/// Where browsers, too, stop nesting elements.
const MAX_DEPTH: usize = 512;
/// The parser reopens unclosed tags in each paragraph, so a short page can have very many nodes.
const MAX_NODES: usize = 1_000_000;
/// Each line counts once for every element around it, since each may indent it.
const MAX_NESTED_LINES: usize = 50_000_000;
/// A reopened tag repeats its attributes too.
const MAX_ATTRIBUTE_BYTES: usize = 64 << 20;
/// The converter recurses for each level, and a stack overflow would end the process.
const STACK_BYTES: usize = 64 << 20;
const PARSE_TIME: Duration = Duration::from_secs(20);
const CHUNK_BYTES: usize = 4096;
const FAILED: &str = "The page could not be turned into Markdown";

/// Bounds the stacks and trees. A thread keeps its slot even if its call has ended.
static SLOTS: Semaphore = Semaphore::const_new(4);

pub(super) async fn from_html(html: String) -> Result<String> {
    let slot = SLOTS.acquire().await.or_fail("execution_failed", FAILED)?;
    let (sender, receiver) = oneshot::channel();
    thread::Builder::new()
        .stack_size(STACK_BYTES)
        .spawn(move || drop((sender.send(convert(&html)), slot)))
        .or_fail("execution_failed", FAILED)?;
    receiver.await.or_fail("execution_failed", FAILED)?
}

fn convert(html: &str) -> Result<String> {
    let dom = parse(html)?;
    visible::reduce(&dom.document);
    let tables = Tables::default();
    let options = Options {
        ul_bullet_spacing: 1,
        ..Options::default()
    };
    let converter = inline::add_to(HtmlToMarkdown::builder().options(options))
        .add_handler(vec!["math"], math::convert)
        .add_handler(vec!["ol"], list::convert)
        .add_handler(vec!["table"], tables.clone());
    let markdown = converter.build().convert(&dom.document);
    if tables.were_too_large() {
        return Err(too_complex("has tables of too many cells"));
    }
    let markdown = markdown.or_fail("execution_failed", FAILED)?;
    Ok(inline::close_scripts(markdown.trim_start()))
}

/// The parser's time is quadratic in the depth, so a page is given up on before its end.
fn parse(mut html: &str) -> Result<RcDom> {
    let dom = RcDom::default();
    let document = dom.document.clone();
    let mut parser = parse_document(dom, ParseOpts::default());
    let deadline = Instant::now() + PARSE_TIME;
    let mut next_check = Instant::now();
    while !html.is_empty() {
        let (chunk, rest) = html.split_at(html.floor_char_boundary(CHUNK_BYTES));
        parser.process(chunk.into());
        html = rest;
        let now = Instant::now();
        if now >= next_check {
            check_size(&document)?;
            // Checking may take no longer than parsing does.
            next_check = now + 2 * now.elapsed();
        }
        if now > deadline {
            return Err(too_complex("takes too long to parse"));
        }
    }
    let dom = parser.finish();
    check_size(&dom.document).map(|()| dom)
}

fn check_size(document: &Handle) -> Result<()> {
    let mut pending = vec![(document.clone(), 0)];
    let (mut nodes, mut nested_lines, mut attribute_bytes) = (0, 0, 0);
    while let Some((node, depth)) = pending.pop() {
        if depth > MAX_DEPTH {
            return Err(too_complex(&format!("nests over {MAX_DEPTH} deep")));
        }
        let breaks = match &node.data {
            NodeData::Text { contents } => contents.borrow().matches('\n').count(),
            _ => 0,
        };
        if let NodeData::Element { attrs, .. } = &node.data {
            attribute_bytes += attrs
                .borrow()
                .iter()
                .map(|it| 1 + it.value.len())
                .sum::<usize>();
        }
        if attribute_bytes > MAX_ATTRIBUTE_BYTES {
            return Err(too_complex("repeats too many attributes"));
        }
        nodes += 1;
        nested_lines += depth * (1 + breaks);
        if nodes > MAX_NODES || nested_lines > MAX_NESTED_LINES {
            return Err(too_complex("has too many elements or nested lines"));
        }
        let children = node.children.borrow();
        pending.extend(children.iter().map(|child| (child.clone(), depth + 1)));
    }
    Ok(())
}

fn too_complex(problem: &str) -> Error {
    Error::new("too_complex", format!("The page's HTML {problem}"))
        .with_hint("Fetch it with the format `raw`.")
}
