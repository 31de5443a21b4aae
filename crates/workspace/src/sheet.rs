//! An exercise's task sheet, in Markdown.

use warpcamp_exercise::{
    Exercise, KernelTask, Language, Signature, python_declaration, solve_declaration,
};

/// The whole of `task.md`.
pub fn sheet(exercise: &Exercise, seed: u64) -> String {
    let Exercise { name, title, minutes, .. } = exercise;
    let route = if exercise.is_core { "Core" } else { "Elective" };
    let needs = match exercise.needs {
        [] => String::new(),
        needs => format!(" It builds on `{}`.", needs.join("`, `")),
    };
    format!(
        "# {name}: {title}\n\n\
         {route}, about {time}.{needs} Edit `{file}`.\n\n\
         {task}\n\n\
         ## Commands\n\n\
         ```sh\n\
         warpcamp check {name}\n\
         warpcamp hint {name}\n\
         warpcamp book --open '{page}'\n\
         ```\n\n\
         This sheet is for the seed {seed}.\n",
        time = duration(*minutes),
        file = exercise.file_name(),
        task = task(exercise, seed),
        page = book_page(exercise),
    )
}

/// What to do, and what counts as done.
pub fn task(exercise: &Exercise, seed: u64) -> String {
    let parts = [
        exercise.task.to_owned(),
        exercise.scenario(seed),
        exercise.kernel_task().map(contract).unwrap_or_default(),
        in_python(exercise).unwrap_or_default(),
    ];
    let parts: Vec<_> = parts.iter().map(|part| part.trim()).filter(|it| !it.is_empty()).collect();
    parts.join("\n\n")
}

fn contract(task: &KernelTask) -> String {
    let problem = task.problem;
    let declare = |(index, kernel): (usize, &Signature)| {
        let lines = [
            problem.is_optional(index).then(|| "// You may fuse this one into another.".into()),
            Some(format!("{};", kernel.declaration())),
            (!problem.sets_shapes()).then(|| format!("{};", kernel.launch_declaration())),
        ];
        lines.into_iter().flatten().collect::<Vec<_>>().join("\n")
    };
    let declarations: Vec<_> = problem.kernels().iter().enumerate().map(declare).collect();
    let target = (1000.0 * task.target).round() / 10.0;
    let measure = if problem.is_irregular() { "of the best known speed" } else { "utilisation" };
    let timed = problem
        .timed_size()
        .map_or_else(String::new, |size| format!("\nThe timed case has {size}."));
    let goal = format!(
        "## To pass\n\nBe right at every size, with no fault, and reach more than {target}% {measure}.{timed}"
    );
    if task.language() == Language::Python {
        return format!(
            "{goal}\nThe grader calls this function, with PyTorch tensors on the GPU. It may launch \
             any Triton kernels of yours:\n\n```python\n{}\n```",
            python_declaration(problem)
        );
    }
    if let Some(declaration) = solve_declaration(problem).filter(|_| problem.needs_solve()) {
        return format!(
            "{goal}\nThe grader calls this host function, with pointers to the GPU's memory. It may \
             launch any kernels of yours:\n\n```cuda\n{declaration};\n```"
        );
    }
    let order = if declarations.len() > 1 { ", in this order" } else { "" };
    let solve = solve_declaration(problem).map_or_else(String::new, |declaration| {
        format!(
            "\n\nTo make your own launches, define this host function, which is then called \
             instead:\n\n```cuda\n{declaration};\n```"
        )
    });
    format!(
        "{goal}\nThe grader calls{order}:\n\n```cuda\n{}\n```{solve}",
        declarations.join("\n\n")
    )
}

fn in_python(exercise: &Exercise) -> Option<String> {
    Some(format!(
        "To answer in Triton, write `{}` with this function. Arrays arrive as PyTorch tensors on \
         the GPU:\n\n```python\n{}\n```",
        exercise.python_file_name()?,
        python_declaration(exercise.kernel_task()?.problem)
    ))
}

/// Its section of its lab's guide.
pub fn book_page(exercise: &Exercise) -> String {
    format!("labs/{}.html#{}", exercise.lab, exercise.name)
}

/// `2 h 30 min`
pub fn duration(minutes: u32) -> String {
    match (minutes / 60, minutes % 60) {
        (0, minutes) => format!("{minutes} min"),
        (hours, 0) => format!("{hours} h"),
        (hours, minutes) => format!("{hours} h {minutes} min"),
    }
}
