"""The pair of files that the Paddle and FastDeploy backends load."""

from tritonlint.backends.paddle import PARAMETERS_NAME, PROGRAM_NAME
from tritonlint.ruleset import Gap, Model, Move, Problems, Version, error, find_pointer, series, stated, unsafe, warning


def paddle_files(model: Model, version: Version, needs_parameters: bool) -> Problems:
    program, parameters = version.artifact, version.directory / PARAMETERS_NAME
    if program is None or not program.exists or not program.name.endswith(".pdmodel"):
        return
    others = [file for file in version.directory.children() if file.name.endswith(".pdiparams")]
    moves = [Move(program, version.directory / PROGRAM_NAME)] if program.name != PROGRAM_NAME else []
    if len(others) == 1 and not parameters.exists:
        moves.append(Move(others[0], parameters))
    if moves:
        names = series(move.origin.name for move in moves)
        help = "rename " + series(f"{move.origin.name} to {move.target.name}" for move in moves)
        related = stated(model.config, {"default_model_filename": "this backend ignores it"})
        report = error if needs_parameters or program.name != PROGRAM_NAME else warning
        message = f"the backend opens only {PROGRAM_NAME} and {PARAMETERS_NAME}, but the version holds {names}"
        yield report(
            version.directory,
            message,
            help,
            related,
            unsafe(help, moves),
            gap=Gap.ABSENT,
            needs=moves[0].target,
            by_hand=True,
        )
    elif pointer := find_pointer(parameters):
        yield error(
            parameters, f"{PARAMETERS_NAME} is {pointer.description}, not the weights", pointer.cure, gap=Gap.POINTER
        )
    elif needs_parameters and not parameters.exists:
        message = f"{parameters.relative_to(model.directory)} does not exist"
        yield error(
            version.directory,
            message,
            f"put the weights that were exported with {PROGRAM_NAME} there",
            gap=Gap.ABSENT,
        )
