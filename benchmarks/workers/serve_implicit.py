"""A plain FastAPI endpoint around implicit's `recommend`, on the vectors in `$PEER_MODEL`."""

import os

import numpy as np
from fastapi import FastAPI
from implicit.cpu.als import AlternatingLeastSquares
from scipy.sparse import csr_matrix

saved = np.load(os.environ["PEER_MODEL"])
model = AlternatingLeastSquares(factors=saved["item_vectors"].shape[1], num_threads=1)
model.user_factors, model.item_factors = saved["user_vectors"], saved["item_vectors"]
item_ids = saved["item_ids"].tolist()
rows = {user: row for row, user in enumerate(saved["user_ids"].tolist())}
shape = len(rows), len(item_ids)
seen = csr_matrix((np.ones(len(saved["seen"]), np.float32), saved["seen"], saved["starts"]), shape)
app = FastAPI()


# Async is the quicker of the two plain ways to write it: a `def` pays for a thread.
@app.get("/recommend")
async def recommend(user: str, k: int = 10) -> dict[str, object]:
    items, scores = model.recommend(rows[user], seen[rows[user]], N=k)
    pairs = zip(items.tolist(), scores.tolist(), strict=True)
    return {"items": [{"item": item_ids[i], "score": s} for i, s in pairs], "version": "v1"}
