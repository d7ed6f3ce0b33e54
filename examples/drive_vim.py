"""Add a line to a file in vim, search for a word, and read what lights up. Usage: drive_vim.py FILE"""

import sys

import hutch

# With a status line, the ruler stays in sight. On the last row, vim's first message may erase it.
with hutch.run(["vim", "--clean", "-n", "+set hlsearch laststatus=2", "--", sys.argv[1]], owned=True) as vim:
    vim.wait(match=r"\d+,\d+.* (All|Top)$", timeout=30)  # the ruler: vim has drawn the file

    vim.keys("Esc", text="GoThe quick brown fox")  # the text is typed first, and then the keys
    vim.keys("Enter", text=r"/qu\w*")
    for screen in vim.frames(timeout=30):
        if lit := "".join(cell.text for row in screen.cells or [] for cell in row if cell.bg is not None):
            print("Highlighted:", lit)
            break

    vim.keys("Enter", text=":wq")
    print("vim exited with", vim.wait("exited", timeout=30).exit_code)
