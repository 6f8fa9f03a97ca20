"""Questions as token sequences: one per choice, or packed into one per question."""

import re
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from kgreason.data.question import Question
from kgreason.runs.settings import EncoderSettings

_SENTENCE_END = re.compile(r"[.!?]\s+(?=\S)")
_PADDING = -1
_tokenizing = threading.Lock()


@dataclass(frozen=True)
class Tokens:
    """One question, with its special tokens. The choices all continue from the end of `question`."""

    question: list[int]
    choices: list[list[int]]
    truncated: bool

    def __len__(self) -> int:
        return len(self.question) + sum(map(len, self.choices))


@dataclass(frozen=True)
class Sequences:
    """B padded sequences of S tokens that hold G choices."""

    ids: Tensor  # [B, S]
    positions: Tensor  # [B, S], from 0
    in_choice: Tensor  # [B, S]
    visible: Tensor  # [B, 1, S, S] or, when not packed, [B, 1, 1, S]
    sequence: Tensor  # [G], the sequence that holds each choice
    pooling: Tensor  # [G, S], weights that sum to 1


class Packer:
    def __init__(self, tokenizer: Any, settings: EncoderSettings, max_positions: int) -> None:
        self.tokenizer, self.settings, self.max_positions = tokenizer, settings, max_positions
        # The tokenizer's own template for a pair says which special tokens go where.
        pair = tokenizer("a", "b")
        ids, parts = pair["input_ids"], pair.sequence_ids()
        after_first, second = len(parts) - parts[::-1].index(0), parts.index(1)
        self.before_question, self.after_question = ids[: parts.index(0)], ids[after_first : after_first + 1]
        self.before_choice, self.after_choice = ids[after_first + 1 : second], ids[len(parts) - parts[::-1].index(1) :]
        if settings.prompt:
            asks, answers = tokenizer(["Q:", " A:"], add_special_tokens=False)["input_ids"]
            self.before_question, self.after_question, self.before_choice = self.before_question + asks, answers, []
        self.specials = len(self.before_question + self.after_question + self.before_choice + self.after_choice)

    def tokenize(self, questions: Sequence[Question]) -> list[Tokens]:
        # A leading space gives byte-level tokenizers the form that a word has inside a sentence.
        asked = [" " * self.settings.prompt + question.text for question in questions]
        with _tokenizing:
            # `split_special_tokens` keeps a literal "[SEP]" in a question as text.
            options = {"add_special_tokens": False, "split_special_tokens": True}
            texts = self.tokenizer(asked, return_offsets_mapping=True, **options)
            choices = iter(self.tokenizer([f" {c}" for q in questions for c in q.choices], **options)["input_ids"])
        return [
            self._fit(text, ids, offsets, [next(choices) for _ in question.choices])
            for question, text, ids, offsets in zip(
                questions, asked, texts["input_ids"], texts["offset_mapping"], strict=True
            )
        ]

    def _fit(self, text: str, ids: list[int], offsets: list[tuple[int, int]], choices: list[list[int]]) -> Tokens:
        keep = self.settings.max_question_tokens
        if len(ids) > keep:
            last_sentence = max((match.end() for match in _SENTENCE_END.finditer(text)), default=0)
            keep = max(keep, sum(end > last_sentence for _, end in offsets))
        # Only the encoder's own limit cuts a choice, and it leaves each at least a quarter of the positions.
        room = self.max_positions - self.specials
        question = ids[-min(keep, room - room // 4) :]
        room -= len(question)
        return Tokens(
            question=self.before_question + question + self.after_question,
            choices=[self.before_choice + choice[:room] + self.after_choice for choice in choices],
            truncated=len(question) < len(ids) or any(len(choice) > room for choice in choices),
        )

    def pack(self, tokens: Sequence[Tokens], device: torch.device) -> Sequences:
        packed = self.settings.packed
        rows = (
            [(t.question, t.choices) for t in tokens]
            if packed
            else [(t.question, [c]) for t in tokens for c in t.choices]
        )
        shape = len(rows), max(len(question) + sum(map(len, choices)) for question, choices in rows)
        ids, positions = np.full(shape, self.tokenizer.pad_token_id), np.zeros(shape, np.int64)
        # Segment 0 is the question, and k its k-th choice.
        segments = np.full(shape, _PADDING)
        pooling = np.zeros((sum(len(c) for _, c in rows), shape[1]), np.float32)
        sequence: list[int] = []
        for row, (question, choices) in enumerate(rows):
            start = len(question)
            ids[row, :start], positions[row, :start], segments[row, :start] = question, range(start), 0
            for number, choice in enumerate(choices, 1):
                span = slice(start, start + len(choice))
                ids[row, span], segments[row, span] = choice, number
                positions[row, span] = range(len(question), len(question) + len(choice))
                if self.settings.pooling == "choice":
                    pooling[len(sequence), span] = 1 / len(choice)
                else:
                    pooling[len(sequence), start if packed else 0] = 1
                sequence.append(row)
                start = span.stop
        segment = torch.tensor(segments, device=device)
        key = segment[:, None, None, :]
        visible = (key == 0) | (key == segment[:, None, :, None]) if packed else key != _PADDING
        return Sequences(
            ids=torch.tensor(ids, device=device),
            positions=torch.tensor(positions, device=device),
            in_choice=segment > 0,
            visible=visible,
            sequence=torch.tensor(sequence, device=device),
            pooling=torch.tensor(pooling, device=device),
        )
