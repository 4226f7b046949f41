"""Counts each text's bytes in 16 buckets."""

import numpy as np
import triton_python_backend_utils as pb_utils


class TritonPythonModel:
    def execute(self, requests):
        responses = []
        for request in requests:
            texts = pb_utils.get_input_tensor_by_name(request, "text").as_numpy()
            counts = np.zeros((len(texts), 16), np.float32)
            for row, text in enumerate(texts[:, 0]):
                for byte in text:
                    counts[row, byte % 16] += 1
            responses.append(pb_utils.InferenceResponse([pb_utils.Tensor("counts", counts)]))
        return responses
