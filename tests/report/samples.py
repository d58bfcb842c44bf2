import hashlib

HOSTILE = (
    "=1 <img src=x onerror=document.title='run'></svg> [red]a|b ![i](http://h.invalid) @me closes #1 \"]"
)
SECRET = "ghp_" + hashlib.sha256(b"made up").hexdigest()[:36]
