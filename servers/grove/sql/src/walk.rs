//! Collects the [`Usage`] of a syntax tree.
//!
//! No match here has a catch-all arm, so a new form of syntax fails to compile until it is handled.

use std::collections::{BTreeMap, BTreeSet};

use sqlite3_parser::ast::{
    self, As, Expr, FrameBound, FromClause, FunctionCallOrder, FunctionTail, JoinConstraint,
    JoinOperator, JoinType, Literal, OneSelect, Over, QualifiedName, ResultColumn, Select,
    SelectTable, SortedColumn, Window,
};

use crate::name::Name;
use crate::series;
use crate::usage::{Exposure, Scope, TableUse, Usage};

/// Bounds the recursion: `1+1+1+…` is deep without any parentheses.
pub(crate) const MAX_DEPTH: usize = 500;

/// Whether a SELECT's columns are the ones that the caller gets.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Level {
    Outermost,
    Inner,
}

pub(crate) fn usage(select: &Select<'_>, level: Level) -> Usage {
    let mut walker = Walker::default();
    walker.select(select, level);
    walker.usage
}

#[derive(Default)]
struct Walker {
    usage: Usage,
    /// The names of each `WITH` clause around the current node.
    common_tables: Vec<BTreeSet<Name>>,
    depth: usize,
}

impl Walker {
    fn select(&mut self, select: &Select<'_>, level: Level) {
        let Select {
            with,
            body,
            order_by,
            limit,
        } = select;
        let common = with.as_ref().map_or(&[][..], |with| with.ctes);
        let names = common.iter().map(|table| Name::spelt(table.tbl_name.0));
        self.common_tables.push(names.collect());
        for table in common {
            self.select(table.select, Level::Inner);
        }

        let level = if body.compounds.is_some() {
            Level::Inner
        } else {
            level
        };
        self.arm(&body.select, level);
        for compound in body.compounds.iter().flatten() {
            self.arm(&compound.select, level);
        }
        self.terms(sorted(*order_by), level);
        if let Some(limit) = limit {
            self.expr(&limit.expr);
            self.exprs(&limit.offset);
        }
        self.common_tables.pop();
    }

    fn arm(&mut self, arm: &OneSelect<'_>, level: Level) {
        match arm {
            OneSelect::Values(rows) => self.exprs(rows.iter().flatten()),
            OneSelect::Select {
                distinctness: _,
                columns,
                from,
                where_clause,
                group_by,
                having,
                window_clause,
            } => {
                let stars = self.result_columns(columns, level);
                if let Some(from) = from {
                    self.from(from, &stars);
                }
                self.exprs(*where_clause);
                self.terms(group_by.unwrap_or_default(), level);
                self.exprs(*having);
                for definition in window_clause.unwrap_or_default() {
                    self.window(&definition.window);
                }
            }
        }
    }

    fn result_columns(&mut self, columns: &[ResultColumn<'_>], level: Level) -> Stars {
        let mut first = BTreeMap::new();
        for (position, column) in columns.iter().enumerate() {
            match column {
                ResultColumn::Expr(expr, _alias) => self.expr(expr),
                ResultColumn::Star => _ = first.entry(None).or_insert(position),
                ResultColumn::TableStar(table) => {
                    first.entry(Some(Name::spelt(table.0))).or_insert(position);
                }
            }
        }
        match level {
            Level::Outermost => Stars::Outermost(first),
            Level::Inner => Stars::Inner(first.into_keys().collect()),
        }
    }

    fn from(&mut self, from: &FromClause<'_>, stars: &Stars) {
        let joins = from.joins.as_deref().unwrap_or_default();
        let natural = joins.iter().any(|join| is_natural(join.operator));
        let stars = if natural {
            &Stars::All(Exposure::NaturalJoin)
        } else {
            stars
        };
        if let Some(first) = from.select {
            self.source(first, stars);
        }
        for join in joins {
            self.source(&join.table, stars);
            match &join.constraint {
                Some(JoinConstraint::On(condition)) => self.expr(condition),
                Some(JoinConstraint::Using(names)) => names.iter().for_each(|it| self.column(it.0)),
                None => {}
            }
        }
    }

    fn source(&mut self, source: &SelectTable<'_>, stars: &Stars) {
        match source {
            SelectTable::Table(name, alias, _index) => {
                self.table(name, &[], stars.exposure(label(name, alias)));
            }
            SelectTable::TableCall(name, arguments, alias) => {
                let arguments = arguments.unwrap_or_default();
                self.table(name, arguments, stars.exposure(label(name, alias)));
            }
            SelectTable::Select(select, _alias) => self.select(select, Level::Inner),
            SelectTable::Sub(from, _alias) => self.from(from, &stars.within_parentheses()),
        }
    }

    fn table(&mut self, table: &QualifiedName<'_>, arguments: &[Expr<'_>], exposure: Exposure) {
        let name = Name::spelt(table.name.0);
        let scope = match &table.db_name {
            None if self.common_tables.iter().any(|it| it.contains(&name)) => Scope::Common,
            None => Scope::Main,
            Some(database) if Name::spelt(database.0).as_str() == "main" => Scope::Main,
            Some(_) => Scope::OtherDatabase,
        };
        self.usage.tables.push(TableUse {
            name,
            scope,
            exposure,
            counts_up: series::counts_up(arguments),
        });
        self.exprs(arguments);
    }

    fn column(&mut self, name: &str) {
        self.usage.columns.push(Name::spelt(name));
    }

    /// The terms of ORDER BY or GROUP BY, where a number stands for a result column.
    fn terms<'e>(&mut self, terms: impl IntoIterator<Item = &'e Expr<'e>>, level: Level) {
        for term in terms {
            self.expr(term);
            if let (Level::Outermost, Some(number)) = (level, ordinal(term)) {
                self.usage.highest_ordinal = self.usage.highest_ordinal.max(number);
            }
        }
    }

    fn exprs<'e>(&mut self, exprs: impl IntoIterator<Item = &'e Expr<'e>>) {
        exprs.into_iter().for_each(|expr| self.expr(expr));
    }

    fn expr(&mut self, expr: &Expr<'_>) {
        if self.depth == MAX_DEPTH {
            self.usage.too_deep = true;
            return;
        }
        self.depth += 1;
        self.operands(expr);
        self.depth -= 1;
    }

    fn operands(&mut self, expr: &Expr<'_>) {
        match expr {
            Expr::Id(ast::Id(column))
            | Expr::Name(ast::Name(column))
            | Expr::Qualified(_, ast::Name(column))
            | Expr::DoublyQualified(_, _, ast::Name(column)) => self.column(column),
            Expr::Literal(Literal::String(text)) if text.contains(';') => {
                self.usage.strings_with_semicolon.push((*text).to_owned());
            }
            Expr::Literal(_) | Expr::Variable(_) => {}
            Expr::Cast { expr, type_name: _ }
            | Expr::Collate(expr, _)
            | Expr::IsNull(expr)
            | Expr::NotNull(expr)
            | Expr::Unary(_, expr) => self.expr(expr),
            Expr::Binary(left, _, right) => self.exprs([*left, *right]),
            Expr::Between {
                lhs,
                not: _,
                start,
                end,
            } => self.exprs([*lhs, *start, *end]),
            Expr::Like {
                lhs,
                not: _,
                op: _,
                rhs,
                escape,
            } => {
                self.exprs([*lhs, *rhs]);
                self.exprs(*escape);
            }
            Expr::Case {
                base,
                when_then_pairs,
                else_expr,
            } => {
                self.exprs(*base);
                self.exprs(when_then_pairs.iter().flat_map(|(when, then)| [when, then]));
                self.exprs(*else_expr);
            }
            Expr::Parenthesized(items) => self.exprs(items),
            Expr::Raise(_, message) => self.exprs(*message),
            Expr::Exists(select) | Expr::Subquery(select) => self.select(select, Level::Inner),
            Expr::InList { lhs, not: _, rhs } => {
                self.expr(lhs);
                self.exprs(rhs.unwrap_or_default());
            }
            Expr::InSelect { lhs, not: _, rhs } => {
                self.expr(lhs);
                self.select(rhs, Level::Inner);
            }
            Expr::InTable {
                lhs,
                not: _,
                rhs,
                args,
            } => {
                self.expr(lhs);
                self.table(rhs, args.unwrap_or_default(), Exposure::Inner);
            }
            Expr::FunctionCall {
                name,
                distinctness: _,
                args,
                order_by,
                filter_over,
            } => {
                self.call(name, filter_over.as_ref());
                self.exprs(args.unwrap_or_default());
                if let Some(FunctionCallOrder::SortList(terms)) = order_by {
                    self.exprs(sorted(Some(terms)));
                }
            }
            Expr::FunctionCallStar { name, filter_over } => self.call(name, filter_over.as_ref()),
        }
    }

    fn call(&mut self, function: &ast::Id<'_>, tail: Option<&FunctionTail<'_>>) {
        self.usage.functions.push(Name::spelt(function.0));
        if let Some(FunctionTail {
            filter_clause,
            over_clause,
        }) = tail
        {
            self.exprs(*filter_clause);
            match over_clause {
                Some(Over::Window(window)) => self.window(window),
                Some(Over::Name(_)) | None => {}
            }
        }
    }

    fn window(&mut self, window: &Window<'_>) {
        let Window {
            base: _,
            partition_by,
            order_by,
            frame_clause,
        } = window;
        self.exprs(partition_by.unwrap_or_default());
        self.exprs(sorted(*order_by));
        let Some(frame) = frame_clause else { return };
        for bound in [&frame.start].into_iter().chain(&frame.end) {
            match bound {
                FrameBound::Following(rows) | FrameBound::Preceding(rows) => self.expr(rows),
                FrameBound::CurrentRow
                | FrameBound::UnboundedFollowing
                | FrameBound::UnboundedPreceding => {}
            }
        }
    }
}

/// What exposes the tables of one FROM clause. A key is the `t` of `t.*`, or `None` for a bare `*`.
enum Stars {
    /// With the position of the first such star among the result columns.
    Outermost(BTreeMap<Option<Name>, usize>),
    Inner(BTreeSet<Option<Name>>),
    All(Exposure),
}

impl Stars {
    fn exposure(&self, label: Name) -> Exposure {
        let keys = [None, Some(label)];
        match self {
            Self::Outermost(first) => match keys.iter().filter_map(|key| first.get(key)).min() {
                Some(&columns_before) => Exposure::Result { columns_before },
                None => Exposure::None,
            },
            Self::Inner(stars) if keys.iter().any(|key| stars.contains(key)) => Exposure::Inner,
            Self::Inner(_) => Exposure::None,
            Self::All(exposure) => *exposure,
        }
    }

    /// SQLite makes a subquery of a join in parentheses, and names its columns as it likes.
    fn within_parentheses(&self) -> Self {
        Self::All(match self {
            Self::Outermost(first) if first.is_empty() => Exposure::None,
            Self::Inner(stars) if stars.is_empty() => Exposure::None,
            Self::Outermost(_) | Self::Inner(_) => Exposure::Inner,
            Self::All(exposure) => *exposure,
        })
    }
}

/// The name by which `t.*` refers to a table.
fn label(table: &QualifiedName<'_>, alias: &Option<As<'_>>) -> Name {
    Name::spelt(match alias {
        Some(As::As(alias) | As::Elided(alias)) => alias.0,
        None => table.name.0,
    })
}

fn is_natural(join: JoinOperator) -> bool {
    matches!(join, JoinOperator::TypedJoin(Some(kind)) if kind.contains(JoinType::NATURAL))
}

fn sorted<'e>(terms: Option<&'e [SortedColumn<'e>]>) -> impl Iterator<Item = &'e Expr<'e>> {
    terms.into_iter().flatten().map(|term| &term.expr)
}

/// The result column that a term such as `2` or `+(2) COLLATE nocase` stands for. A number in any
/// notation but plain digits counts as the highest.
fn ordinal(mut term: &Expr<'_>) -> Option<usize> {
    loop {
        if let Expr::Literal(Literal::Numeric(number)) = term {
            return Some(number.parse().unwrap_or(usize::MAX));
        } else if let Expr::Unary(_, inner) | Expr::Collate(inner, _) = term {
            term = inner;
        } else if let Expr::Parenthesized(items) = term {
            term = items.first()?;
        } else {
            return None;
        }
    }
}
