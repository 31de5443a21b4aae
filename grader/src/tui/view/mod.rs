//! The screen: a title, the tabs, a page, the verdict and the keys, with the course beside them
//! where there is room.

mod assembly;
mod dialog;
mod map;
mod pages;
mod result;
mod roofline;
mod source;

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Margin, Rect};
use ratatui::text::Line;
use ratatui::widgets::{Block, Borders, Paragraph, Wrap};
use warpcamp_exercise::Verdict;

use super::app::{App, Position, Tab};
use super::text::{Page, Piece, THIN, bar, fit, piece, width_of};
use super::theme::{self, ACCENT, BAD, BOLD, CHOSEN, GOOD, MUTED, NEAR, PLAIN};
use crate::learner::Session;
use crate::render::{self, word};

const SMALLEST: (u16, u16) = (40, 12);
const SIDEBAR: u16 = 28;
/// What a page needs for a report's drawings, which may not wrap.
const PAGE: u16 = 80;
/// Prose is hard to read in longer lines.
const WIDEST_TEXT: usize = 110;
const ROOFLINE_ROWS: u16 = 12;
const SPINNER: [&str; 8] = ["⣾", "⣽", "⣻", "⢿", "⡿", "⣟", "⣯", "⣷"];

pub fn draw(frame: &mut Frame, app: &mut App) {
    let whole = frame.area();
    if whole.width < SMALLEST.0 || whole.height < SMALLEST.1 {
        let text = "The terminal is too small. Enlarge it, or press q and use `warpcamp watch`.";
        return frame.render_widget(Paragraph::new(text).wrap(Wrap { trim: true }), whole);
    }
    let mut foot = Page::new(usize::from(whole.width) - 2);
    for notice in app.session.notices.iter().rev().take(2).rev() {
        foot.say(notice, NEAR);
    }
    foot.lines.truncate(usize::from(whole.height) / 3);
    foot.row(status(app));
    foot.row(keys(app, foot.width));

    let rows = [Length(1), Fill(1), Length(foot.lines.len() as u16)];
    let [top, middle, bottom] = Layout::vertical(rows).areas(whole);
    let inset = Margin::new(1, 0);
    frame.render_widget(title(&app.session, foot.width), top.inner(inset));
    frame.render_widget(Paragraph::new(foot.lines), bottom.inner(inset));

    let sidebar = if whole.width >= SIDEBAR + PAGE { SIDEBAR } else { 0 };
    let [left, right] = Layout::horizontal([Length(sidebar), Fill(1)]).areas(middle);
    let rules = Block::new().borders(Borders::TOP | Borders::BOTTOM).border_style(MUTED);
    frame.render_widget(&rules, middle);
    if sidebar > 0 {
        map::sidebar(frame, rules.inner(left), &app.session);
    }
    frame.render_widget(tabs(app.tab, right.width.into()), right.inner(inset));
    page(frame, rules.inner(right).inner(inset), app);
    dialog::draw(frame, middle, app);
}

fn page(frame: &mut Frame, area: Rect, app: &mut App) {
    let session = &app.session;
    let widest = if app.tab == Tab::Assembly { usize::MAX } else { WIDEST_TEXT };
    let mut page = Page::new(usize::from(area.width).min(widest));
    match app.tab {
        Tab::Task => pages::task(&mut page, session),
        Tab::Result => result::write(&mut page, session),
        Tab::Source => source::write(&mut page, session),
        Tab::Roofline => match session.checked().map(roofline::Plot::of) {
            Some(Ok(plot)) => return plot.draw(frame, area),
            Some(Err(reason)) => page.say(reason, MUTED),
            None => page.say("No check has ended yet.", MUTED),
        },
        Tab::History => pages::history(&mut page, session, app.marked),
        Tab::Solution => pages::solution(&mut page, session),
        Tab::Assembly => assembly::write(&mut page, session, app.assembly),
    }
    let used = page.lines.len() + 1;
    scroll(frame, area, page, &mut app.page);
    let spare = usize::from(area.height).saturating_sub(used) as u16;
    if app.tab == Tab::Result
        && spare >= ROOFLINE_ROWS
        && let Some(Ok(plot)) = session.checked().map(roofline::Plot::of)
    {
        plot.draw(frame, Rect { y: area.bottom() - spare, height: spare.min(20), ..area });
    }
}

/// Shows the part of a page that the position asks for, and in the rule below, how much is left.
fn scroll(frame: &mut Frame, area: Rect, mut page: Page, position: &mut Position) {
    let height = usize::from(area.height);
    if position.height == 0 && page.anchor + 2 > height {
        position.top = page.anchor.saturating_sub(height / 2);
    }
    (position.height, position.choices) = (height, page.choices.len());
    position.cursor = position.cursor.min(page.choices.len().saturating_sub(1));
    if let Some(&line) = page.choices.get(position.cursor) {
        let highest = if position.cursor == 0 { 0 } else { line.saturating_sub(1) };
        position.top = position.top.min(highest).max((line + 2).saturating_sub(height)).min(line);
        let chosen = &mut page.lines[line];
        chosen.push_span(" ".repeat(page.width.saturating_sub(chosen.width())));
        chosen.iter_mut().for_each(|piece| piece.style = CHOSEN);
    }
    position.top = position.top.min(page.lines.len().saturating_sub(height));
    let below = page.lines.len().saturating_sub(position.top + height);
    let shown: Vec<_> = page.lines.into_iter().skip(position.top).take(height).collect();
    frame.render_widget(Paragraph::new(shown), area);
    if below > 0 {
        let more = Line::from(piece(format!(" ↓ {below} more "), ACCENT)).right_aligned();
        frame.render_widget(more, Rect { y: area.bottom(), height: 1, ..area });
    }
}

fn title(session: &Session, width: usize) -> Line<'static> {
    let Session { course, progress, exercise, .. } = session;
    let all = course.core().count();
    let passed = course.core().filter(|exercise| progress.is_passed(exercise.name)).count();
    let mut right = vec![piece(format!("  core {passed}/{all} "), MUTED)];
    right.extend(bar(passed as f64 / all as f64, 8, THIN, GOOD));
    let (mark, style) = theme::of_status(progress.status(exercise.name));
    let left = vec![
        piece(format!("{mark} "), style),
        piece(exercise.name, BOLD),
        piece(format!("  {}", exercise.title), PLAIN),
    ];
    let room = width - width_of(&right);
    let mut line = fit(left, room);
    line.push_span(" ".repeat(room - line.width()));
    line.extend(right);
    line
}

fn tabs(current: Tab, width: usize) -> Line<'static> {
    let tab = |(number, (tab, name)): (usize, (Tab, &str))| match tab == current {
        true => {
            vec![piece(format!(" {number} {name} "), BOLD.patch(CHOSEN).fg(Default::default()))]
        }
        false if width < 76 => vec![piece(format!(" {number} "), ACCENT)],
        false => {
            vec![
                piece(format!(" {number} "), ACCENT),
                piece(format!("{name} "), PLAIN.fg(Default::default())),
            ]
        }
    };
    (1..).zip(Tab::ALL).flat_map(tab).collect()
}

fn status(app: &App) -> Vec<Piece> {
    let Session { doing, outcome, exercise, .. } = &app.session;
    let pointer = piece(if app.tab == Tab::Result { "" } else { " (see tab 2)" }, MUTED);
    match (doing, outcome) {
        (Some(doing), _) => vec![
            piece(format!("{} ", SPINNER[app.ticks % SPINNER.len()]), ACCENT),
            piece(
                format!("checking {}: {doing}", app.session.workspace.file_name(exercise)),
                PLAIN,
            ),
        ],
        (None, Some(Ok(checked))) if app.session.is_unedited() => {
            let verdict = word(checked.report.verdict);
            vec![
                piece(format!("· not edited yet; the starter's verdict is {verdict}"), PLAIN),
                pointer,
            ]
        }
        (None, Some(Ok(checked))) => {
            let (mark, style) = theme::of_verdict(checked.report.verdict);
            let verdict = format!("{mark} {}", word(checked.report.verdict));
            let meaning = format!(": {}", render::meaning(&checked.report, exercise.kind()));
            let next = app.session.next().filter(|_| checked.report.verdict == Verdict::Passed);
            let then = next.map_or(pointer, |next| piece(format!(". Next: {}", next.name), MUTED));
            vec![piece(verdict, style.patch(BOLD)), piece(meaning, PLAIN), then]
        }
        (None, _) => vec![piece("? not checked", BAD.patch(BOLD)), pointer],
    }
}

/// As many as fit, but always the way to the others and the way out.
fn keys(app: &App, width: usize) -> Vec<Piece> {
    let mut keys = vec![("e", "edit"), ("h", "hint"), ("n", "next"), ("m", "map"), ("b", "book")];
    if app.tab == Tab::History && app.page.choices > 0 {
        keys.splice(0..0, [("Enter", "restore"), ("v", "compare"), ("x", "mark")]);
    }
    if app.tab == Tab::Assembly {
        keys.splice(0..0, [("t", "SASS/PTX"), ("o", "order")]);
    }
    keys.extend([("z", "quiz"), ("d", "device"), ("p", "progress"), ("r", "recheck")]);
    loop {
        let shown = keys.iter().chain(&[("?", "help"), ("q", "quit")]);
        let pieces: Vec<_> = shown
            .flat_map(|(key, name)| {
                [piece(key, ACCENT.patch(BOLD)), piece(format!(" {name}  "), PLAIN)]
            })
            .collect();
        if width_of(&pieces) <= width || keys.pop().is_none() {
            return pieces;
        }
    }
}
